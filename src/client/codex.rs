//! Codex. Its payloads have no exit code, which is read from the end of its transcript; its edits are patches.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Adapter;
use super::common::{self, prompt, shell_action};
use super::json::{content, end_of_file, items, number_after, parse_json, text};
use super::transcript::Reader;
use crate::model::{Action, End, Event, EventKind, FileEdit, Outcome, Reply, Source};
use crate::observe::patch::edits_in_patch;
use crate::shell::shell_word;
use crate::support::home::{Home, path_variable};
use crate::support::key::sha256;
use crate::support::text::head;

pub(super) static ADAPTER: Adapter = Adapter {
    name: "codex",
    event: |payload| common::event(Source { hears_before: true, ..common::source(payload)? }, kind(payload)?),
    reply,
    canary: |command, cwd| common::canary(command, cwd, ["PostToolUse", "Bash"], ("tool_response", json!(""))),
    folder: own_folder,
    hooks: include_str!("../../hooks/codex.json"),
    hooks_files: ["hooks.json", ".codex/hooks.json"],
    mcp_table: |home| (own_folder(home).join("config.toml"), "mcp_servers"),
    history: |_| vec!["sessions".into(), "archived_sessions".into()],
    reader: |_, start| {
        let first = start.lines().find(|line| !line.trim().is_empty())?;
        let is_oldest = first.contains("\"instructions\"") && !first.contains("\"type\"");
        (first.contains("\"session_meta\"") || is_oldest).then(|| Box::<Transcript>::default() as _)
    },
    ..Adapter::USUAL
};

fn own_folder(home: &Home) -> PathBuf {
    path_variable("CODEX_HOME").unwrap_or_else(|| home.user.join(".codex"))
}

fn reply(payload: &Value, reply: &Reply) -> Option<Value> {
    let mut output = common::reply(payload, reply, "updatedInput")?;
    // Codex needs this, and still asks the user. Claude Code would not ask.
    if reply.command.is_some() {
        output["hookSpecificOutput"]["permissionDecision"] = json!("allow");
    }
    Some(output)
}

fn kind(payload: &Value) -> Result<Option<EventKind>> {
    let action = || match text(&payload["tool_name"]) {
        "Bash" => shell_action(&payload["tool_input"]).map(Some),
        "apply_patch" => Ok(Some(Action::Edits(edits_in_patch(text(&payload["tool_input"]["command"]))))),
        _ => Ok(None),
    };
    Ok(match text(&payload["hook_event_name"]) {
        "PreToolUse" => action()?.map(EventKind::Before),
        "PostToolUse" => action()?.map(|action| {
            let recorded = matches!(action, Action::Shell(_)).then(|| recorded_outcome(payload)).flatten();
            EventKind::After(
                action,
                recorded.unwrap_or_else(|| Outcome::new(text(&payload["tool_response"]), End::Unknown)),
            )
        }),
        _ => common::lifecycle(payload)?,
    })
}

/// The line is among the last that were written, so a short look back nearly always finds it.
fn recorded_outcome(payload: &Value) -> Option<Outcome> {
    let (file, call) = (payload["transcript_path"].as_str()?, payload["tool_use_id"].as_str()?);
    [16 << 10, 256 << 10, 4 << 20].into_iter().find_map(|bytes| {
        let end = end_of_file(Path::new(file), bytes)?;
        let mut rows = end
            .lines()
            .rev()
            .filter(|line| line.contains(call) && line.contains("exit_code"))
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        rows.find_map(|row| {
            [&row["payload"]["item"], &row["payload"]]
                .into_iter()
                .find(|item| item["id"] == call || item["call_id"] == call)
                .and_then(execution)
        })
    })
}

fn execution(item: &Value) -> Option<Outcome> {
    let millis = item["duration"]["secs"].as_u64().map(|seconds| seconds.saturating_mul(1000));
    Some(Outcome { millis, ..Outcome::new(text(&item["aggregated_output"]), exit(item["exit_code"].as_i64()? as i32)) })
}

fn exit(code: i32) -> End {
    if code == 124 { End::TimedOut } else { End::Exit(code) }
}

/// Whether the user has approved this handler, the `index`th of its event in `file`, as it now stands.
pub fn is_approved(
    config: &toml::Table,
    file: &Path,
    event: &str,
    (group, index): (usize, usize),
    handler: &Value,
    matcher: &Value,
) -> bool {
    let event = event.chars().fold(String::new(), |name, c| {
        format!("{name}{}{}", if c.is_uppercase() && !name.is_empty() { "_" } else { "" }, c.to_lowercase())
    });
    let mut identity = json!({"event_name": event, "hooks": [{"async": false, "command": handler["command"], "timeout": handler["timeout"], "type": "command"}]});
    if matcher.is_string() {
        identity["matcher"] = matcher.clone();
    }
    let state = config
        .get("hooks")
        .and_then(|hooks| hooks.get("state")?.get(format!("{}:{event}:{group}:{index}", file.display())));
    let hash = state
        .filter(|state| state.get("enabled").and_then(toml::Value::as_bool) != Some(false))
        .and_then(|state| state.get("trusted_hash")?.as_str());
    hash == Some(&format!("sha256:{}", sha256(identity.to_string())))
}

struct Call {
    id: String,
    action: Action,
    workdir: String,
    /// What a command that is still running has printed so far.
    output: String,
}

/// Newer versions write an item for each finished call. Older ones have only the model's calls and their results.
#[derive(Default)]
struct Transcript {
    source: Source,
    /// By the id of the call, or of the poll, whose result is awaited.
    pending: HashMap<String, Call>,
    running: HashMap<i64, Call>,
    last_prompt: String,
}

impl Reader for Transcript {
    fn wants(&self, line: &str) -> bool {
        let start = head(line, 200);
        !["\"token_count\"", "\"reasoning\"", "\"agent_message\""].iter().any(|kind| start.contains(kind))
    }

    fn read(&mut self, row: Value, events: &mut Vec<Event>) -> Result<()> {
        let body = if row["payload"].is_object() { &row["payload"] } else { &row };
        self.source.at = text(&row["timestamp"]).parse().unwrap_or(self.source.at);
        if let Some(cwd) =
            body["cwd"].as_str().filter(|_| matches!(text(&row["type"]), "session_meta" | "turn_context"))
        {
            (self.source.cwd, self.source.origin) = (cwd.into(), Some(cwd.into()));
        }
        if self.source.session.is_empty() {
            let own = body["id"].as_str().context("the transcript does not start with its session's id")?;
            let session = body["session_id"].as_str().unwrap_or(own);
            (self.source.client, self.source.session, self.source.agent) =
                (ADAPTER.name, session.into(), (session != own).then(|| own.into()));
        }
        let item = if body["type"] == "item_completed" { &body["item"] } else { body };
        let id = item["call_id"].as_str().or(item["id"].as_str()).unwrap_or_default();
        match text(&item["type"]) {
            "user_message" => self.prompt(text(&item["message"]), events),
            "UserMessage" => self.prompt(&content(&item["content"]), events),
            "message" if item["role"] == "user" && row["payload"].is_null() => {
                self.prompt(&content(&item["content"]), events)
            }
            "CommandExecution" | "exec_command_end" => {
                let action = Action::Shell(command_of(&item["command"]));
                self.finish_item(id, action, &path_of(text(&item["cwd"])), execution(item), events);
            }
            "FileChange" | "patch_apply_end" => {
                let applied = (item["status"] == "completed" || item["success"] == true).then(Outcome::default);
                self.finish_item(id, Action::Edits(changed_files(&item["changes"])), "", applied, events);
            }
            "function_call" | "custom_tool_call" | "local_shell_call" => self.begin(id, item),
            "function_call_output" | "custom_tool_call_output" => {
                self.finish_call(id, &content(&item["output"]), events)
            }
            _ => {}
        }
        Ok(())
    }

    fn is_idle(&self) -> bool {
        self.pending.is_empty() && self.running.is_empty()
    }
}

impl Transcript {
    fn prompt(&mut self, message: &str, events: &mut Vec<Event>) {
        // The oldest transcripts name their folder only here.
        if let Some(cwd) = common::between(message, "<cwd>", "</cwd>") {
            self.source.cwd = cwd.into();
        }
        if std::mem::replace(&mut self.last_prompt, message.into()) != message {
            self.running.clear();
            events.extend(prompt(message).map(|kind| Event { source: self.source.clone(), kind }));
        }
    }

    fn emit(&self, call: Call, outcome: Outcome, events: &mut Vec<Event>) {
        let source = Source {
            call: Some(call.id),
            cwd: self.source.cwd.join(call.workdir).components().collect(),
            ..self.source.clone()
        };
        events.push(Event { source, kind: EventKind::After(call.action, outcome) });
    }

    fn finish_item(
        &mut self,
        id: &str,
        action: Action,
        workdir: &str,
        outcome: Option<Outcome>,
        events: &mut Vec<Event>,
    ) {
        // The item tells all that the model's call would, also where a script made the call under another id.
        if self.pending.remove(id).is_none() && id.starts_with("exec-") {
            self.pending.clear();
        }
        self.running.retain(|_, call| call.id != id);
        if let Some(outcome) = outcome {
            self.emit(Call { id: id.into(), action, workdir: workdir.into(), output: String::new() }, outcome, events);
        }
    }

    fn begin(&mut self, id: &str, item: &Value) {
        let arguments = parse_json(item["arguments"].as_str().unwrap_or("null")).unwrap_or_default();
        let arguments = if item["action"].is_object() { &item["action"] } else { &arguments };
        let mut workdir = text(&arguments["workdir"]).to_owned();
        let action = match text(&item["name"]) {
            "exec_command" => Action::Shell(text(&arguments["cmd"]).into()),
            "shell" | "shell_command" | "" => Action::Shell(command_of(&arguments["command"])),
            "apply_patch" => Action::Edits(edits_in_patch(item["input"].as_str().unwrap_or(text(&arguments["input"])))),
            "write_stdin" => {
                let polled = arguments["session_id"].as_i64().and_then(|process| self.running.remove(&process));
                return self.pending.extend(polled.map(|call| (id.to_owned(), call)));
            }
            "exec" => {
                // Of a script that makes several calls, there is no telling which printed what.
                let script = text(&item["input"]);
                let Some(command) = literal_after(script, "cmd").filter(|_| script.matches("tools.").count() == 1)
                else {
                    return;
                };
                workdir = literal_after(script, "workdir").unwrap_or_default();
                Action::Shell(command)
            }
            _ => return,
        };
        self.pending.insert(id.into(), Call { id: id.into(), action, workdir, output: String::new() });
    }

    fn finish_call(&mut self, id: &str, result: &str, events: &mut Vec<Event>) {
        let Some(mut call) = self.pending.remove(id) else { return };
        let (head, output) =
            result.split_once("Output:\n").filter(|_| !result.starts_with('{')).unwrap_or(("", result));
        let wrapped: Value = serde_json::from_str(output.trim()).unwrap_or_default();
        call.output += wrapped["output"].as_str().unwrap_or(output);
        if let Some(process) = number_after(head.lines(), "Process running with session ID ") {
            self.running.insert(process.into(), call);
            return;
        }
        let in_json =
            wrapped["exit_code"].as_i64().or(wrapped["metadata"]["exit_code"].as_i64()).map(|code| code as i32);
        let code = in_json.or_else(|| {
            ["Process exited with code ", "Exit code: "].iter().find_map(|label| number_after(head.lines(), label))
        });
        let end = match (&call.action, code) {
            (Action::Edits(_), _) if code == Some(0) || call.output.starts_with("Success") => End::Exit(0),
            (Action::Shell(_), Some(code)) => exit(code),
            (Action::Shell(_), None) if head.starts_with("Script completed") && wrapped["session_id"].is_null() => {
                End::Unknown
            }
            _ => return,
        };
        let output = std::mem::take(&mut call.output);
        self.emit(call, Outcome::new(output, end), events);
    }
}

/// From `["bash", "-lc", "…"]`, any other list of words, or a plain string.
fn command_of(command: &Value) -> String {
    let words: Vec<&str> = items(command).iter().map(text).collect();
    match words[..] {
        [] => text(command).into(),
        [_, "-lc" | "-c" | "-Command", script] => script.into(),
        _ => words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "),
    }
}

fn path_of(url: &str) -> String {
    // `file:///C:/a` is `C:/a`.
    url.strip_prefix("file:///")
        .filter(|path| path.get(1..2) == Some(":"))
        .or(url.strip_prefix("file://"))
        .map_or_else(|| url.into(), |path| percent_encoding::percent_decode_str(path).decode_utf8_lossy().into())
}

fn changed_files(changes: &Value) -> Vec<FileEdit> {
    let edits = |(path, change): (&String, &Value)| match change["unified_diff"].as_str() {
        Some(diff) => edits_in_patch(&format!("*** Update File: {path}\n{diff}")),
        None if change["type"] == "add" => {
            vec![FileEdit { path: path.clone(), old: None, new: text(&change["content"]).into() }]
        }
        None => edits_in_patch(&format!("*** Delete File: {path}")),
    };
    changes.as_object().into_iter().flatten().flat_map(edits).collect()
}

/// The string after `name:` in JavaScript.
fn literal_after(script: &str, name: &str) -> Option<String> {
    let values = script
        .match_indices(name)
        .filter_map(|(at, _)| script[at + name.len()..].trim_start_matches('"').strip_prefix(':'));
    values.into_iter().find_map(|value| serde_json::Deserializer::from_str(value).into_iter().next()?.ok())
}
