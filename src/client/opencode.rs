//! OpenCode. It has plugins, not hooks: ours passes on what it is called with. Its transcripts are rows of a database.
//! The ids of its calls come from the model's server, and some servers repeat them, so they are not used.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};

use super::common::{self, edit_action, prompt, shell_action};
use super::json::{folder, items, text};
use super::transcript::Reader;
use super::{Adapter, CANARY, generic};
use crate::model::{Action, End, Event, EventKind, Outcome, Source};
use crate::observe::patch::edits_in_patch;
use crate::support::clock::Time;
use crate::support::home::{Home, files_in, path_variable};
use crate::support::paths::tidy;

pub static ADAPTER: Adapter = Adapter {
    name: "opencode",
    event,
    reply: generic::reply,
    canary: |command, cwd| {
        let input = json!({"sessionID": CANARY, "tool": "bash", "args": {"command": command}});
        json!({"hook": "tool.execute.after", "directory": cwd, "input": input, "output": {"metadata": {"exit": 0}}})
    },
    folder: own_folder,
    hooks: include_str!("../../hooks/opencode.js"),
    hooks_files: ["plugins/onceburned.js", ".opencode/plugins/onceburned.js"],
    mcp_table: |home| (own_folder(home).join("opencode.json"), "mcp"),
    mcp_entry: |binary, env| json!({"type": "local", "command": [binary, "mcp"], "environment": env}),
    history: |home| {
        let data = path_variable("XDG_DATA_HOME").unwrap_or_else(|| home.user.join(".local/share"));
        files_in(&data.join("opencode"), "db")
    },
    reader: |_, start| start.starts_with("{\"opencode\":").then(|| Box::<Transcript>::default() as _),
    ..Adapter::USUAL
};

/// The same on every system.
fn own_folder(home: &Home) -> PathBuf {
    path_variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.user.join(".config")).join("opencode")
}

fn event(payload: &Value) -> Result<Option<Event>> {
    let (input, output, tool) = (&payload["input"], &payload["output"], text(&payload["input"]["tool"]));
    let args = if input["args"].is_object() { &input["args"] } else { &output["args"] };
    let own = input["sessionID"].as_str().context("the payload has no sessionID")?;
    let source = source(own, payload["parent"].as_str(), &folder(&payload["directory"])?, args);
    let kind = match payload["hook"].as_str().context("the payload names no hook")? {
        hook @ ("session.created" | "session.compacted") => {
            Some(EventKind::Start { compacted: hook == "session.compacted" })
        }
        "chat.message" => prompt(&items(&output["parts"]).iter().filter_map(typed).collect::<Vec<_>>().join("\n")),
        "tool.execute.before" => action(tool, args)?.map(EventKind::Before),
        "tool.execute.after" => action(tool, args)?.map(|action| after(action, output)),
        "session.idle" => Some(EventKind::Stop),
        _ => None,
    };
    common::event(source, kind)
}

/// A sub-agent has a session of its own, with a `parent`.
fn source(own: &str, parent: Option<&str>, directory: &Path, args: &Value) -> Source {
    Source {
        client: ADAPTER.name,
        session: parent.unwrap_or(own).into(),
        agent: parent.map(|_| own.into()),
        cwd: tidy(&directory.join(text(&args["workdir"]))),
        origin: Some(directory.into()),
        ..Source::default()
    }
}

/// `opencode run` puts its argument in quotes.
fn typed(part: &Value) -> Option<&str> {
    let said = part["text"].as_str().filter(|_| part["type"] == "text" && part["synthetic"] != true)?;
    Some(said.strip_circumfix('"', '"').unwrap_or(said))
}

fn action(tool: &str, args: &Value) -> Result<Option<Action>> {
    match tool {
        "bash" => shell_action(args).map(Some),
        "edit" | "multiedit" | "write" => edit_action(args).map(Some),
        "apply_patch" | "patch" => Ok(Some(Action::Edits(edits_in_patch(text(&args["patchText"]))))),
        _ => Ok(None),
    }
}

fn after(action: Action, result: &Value) -> EventKind {
    let Action::Shell(_) = action else { return EventKind::After(action, Outcome::default()) };
    let shown = text(&result["output"]);
    let (output, remark) = shown.rsplit_once("\n<shell_metadata>").unwrap_or((shown, ""));
    let end = match result["metadata"]["exit"].as_i64() {
        Some(code) => End::Exit(code as i32),
        None if remark.contains("exceeding timeout") => End::TimedOut,
        None => End::Unfinished,
    };
    // Of a long output, the end is kept, below a notice.
    let saved = output.split_once("Full output saved to: ").filter(|_| result["metadata"]["truncated"] == true);
    let output = saved.and_then(|(_, rest)| rest.split_once('\n')).map_or(output, |parts| parts.1);
    let time = |name: &str| result["time"][name].as_u64();
    let millis = time("end").zip(time("start")).map(|(end, start)| end.saturating_sub(start));
    EventKind::After(action, Outcome { millis, ..Outcome::new(output.trim_start_matches("(no output)"), end) })
}

fn open(database: &Path) -> Result<Connection> {
    Ok(Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?)
}

/// Each with its id, its size and its start.
pub fn sessions(database: &Path) -> Result<Vec<(String, u64, Time)>> {
    let sql = "SELECT session.id, sum(octet_length(part.data)), session.time_created
               FROM session JOIN part ON part.session_id = session.id GROUP BY session.id";
    let connection = open(database)?;
    let mut query = connection.prepare(sql).context("it is not a database of OpenCode")?;
    let rows = query.query_map([], |row| Ok((row.get(0)?, row.get::<_, i64>(1)? as u64, Time(row.get(2)?))))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// One session as JSON lines: its own row, and then the parts of its messages.
pub fn lines(database: &Path, session: &str) -> Result<String> {
    let head =
        "SELECT json_object('opencode', id, 'parent', parent_id, 'directory', directory) FROM session WHERE id = ?";
    let parts = "SELECT format('{\"at\":%d,\"role\":\"%s\",\"part\":%s}', part.time_created, message.data ->> 'role', part.data)
                 FROM part JOIN message ON message.id = part.message_id
                 WHERE part.session_id = ? ORDER BY part.time_created, part.id";
    let (connection, mut lines) = (open(database)?, String::new());
    for sql in [head, parts] {
        for line in connection.prepare(sql)?.query_map([session], |row| row.get::<_, String>(0))? {
            lines.extend([&line?, "\n"]);
        }
    }
    Ok(lines)
}

#[derive(Default)]
struct Transcript {
    session: Value,
}

impl Reader for Transcript {
    fn read(&mut self, row: Value, events: &mut Vec<Event>) -> Result<()> {
        if row["opencode"].is_string() {
            self.session = row;
            return Ok(());
        }
        let (session, part, state) = (&self.session, &row["part"], &row["part"]["state"]);
        let kind = match () {
            _ if row["role"] == "user" => typed(part).and_then(prompt),
            _ if state["status"] != "completed" => None,
            _ => action(text(&part["tool"]), &state["input"])?.map(|action| after(action, state)),
        };
        let at = Time(state["time"]["end"].as_i64().or(row["at"].as_i64()).unwrap_or_default());
        let directory = Path::new(text(&session["directory"]));
        let source = source(text(&session["opencode"]), session["parent"].as_str(), directory, &state["input"]);
        events.extend(kind.map(|kind| Event { source: Source { at, ..source }, kind }));
        Ok(())
    }

    /// Rows change in place, so a session is always read from its start.
    fn is_idle(&self) -> bool {
        false
    }
}
