//! Copilot CLI. Its payloads have Claude Code's shape, but no call id, and a command's end is the last line of what its
//! model is shown. A command that takes over 30 s goes on in the background, and is read with another tool.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Adapter;
use super::common::{self, between, command, edit_action, prompt, shell_action};
use super::json::{folder, saved_output, text};
use super::transcript::{Reader, look_back};
use crate::model::{Action, End, Event, EventKind, Outcome, Reply, Source};
use crate::observe::patch::edits_in_patch;
use crate::support::home::{Home, path_variable};
use crate::support::text::{file_name, head};

pub static ADAPTER: Adapter = Adapter {
    name: "copilot",
    event,
    reply,
    // The variable alone would also reach a Claude Code that Copilot started.
    is_sender: |payload| {
        !payload["timestamp"].is_null()
            && (payload["transcript_path"].is_null() || std::env::var_os("COPILOT_CLI").is_some())
    },
    canary: |command, cwd| {
        let result = json!({"text_result_for_llm": "<shellId: 0 completed with exit code 0>"});
        common::canary(command, cwd, ["PostToolUse", "Bash"], ("tool_result", result))
    },
    folder: own_folder,
    hooks: include_str!("../../hooks/copilot.json"),
    hooks_files: ["hooks/onceburned.json", ".github/hooks/onceburned.json"],
    mcp_table: |home| (own_folder(home).join("mcp-config.json"), "mcpServers"),
    mcp_entry: |binary, env| json!({"type": "local", "command": binary, "args": ["mcp"], "env": env, "tools": ["*"]}),
    history: |_| vec!["session-state".into()],
    reader: |_, start| {
        start.trim_start().lines().next()?.contains("\"session.start\"").then(|| Box::<Transcript>::default() as _)
    },
};

fn own_folder(home: &Home) -> PathBuf {
    path_variable("COPILOT_HOME").unwrap_or_else(|| home.user.join(".copilot"))
}

fn event(payload: &Value) -> Result<Option<Event>> {
    let ids = ["parent_agent_id", "session_id", "sessionId"];
    let source = Source {
        session: ids.iter().find_map(|id| payload[id].as_str()).context("the payload has no session_id")?.into(),
        agent: payload["agent_id"].as_str().map(Into::into),
        // The same in each hook that gets this event, and so what tells a second delivery.
        at: text(&payload["timestamp"]).parse().unwrap_or_default(),
        cwd: folder(&payload["cwd"])?,
        origin: path_variable("COPILOT_PROJECT_DIR"),
        can_ask: true,
        hears_before: true,
        hides_notices: true,
        ..Source::default()
    };
    let (tool, input) = (text(&payload["tool_name"]), &payload["tool_input"]);
    let shown = text(&payload["tool_result"]["text_result_for_llm"]);
    let kind = match text(&payload["hook_event_name"]) {
        // This one event has no name in its payload.
        "" if payload["agentName"].is_string() => Some(EventKind::Start { compacted: false }),
        "UserPromptSubmit" if source.agent.is_some() => None,
        "PreToolUse" => action(tool, input)?.map(EventKind::Before),
        "PostToolUse" if is_poll(tool) && matches!(end(shown), End::Exit(_)) => {
            let file = own_folder(&Home::find()?).join("session-state").join(file_name(&source.session));
            look_back(&file.join("events.jsonl"), "\"tool.execution_", |mut past: Transcript| past.polled(input, shown))
        }
        "PostToolUse" => action(tool, input)?.map(|action| after(action, shown)),
        _ => common::lifecycle(payload)?,
    };
    common::event(source, kind)
}

fn reply(_: &Value, reply: &Reply) -> Option<Value> {
    match &reply.refusal {
        Some((decision, reason)) => Some(json!({"permissionDecision": decision, "permissionDecisionReason": reason})),
        None => reply.advice.as_ref().map(|advice| json!({"additionalContext": advice})),
    }
}

/// Hooks get Claude Code's names for the tools, and the transcript has Copilot's own.
fn action(tool: &str, input: &Value) -> Result<Option<Action>> {
    Ok(Some(match (tool, input.as_str()) {
        ("Bash" | "bash" | "PowerShell" | "powershell", _) => shell_action(input)?,
        ("Edit" | "apply_patch", Some(patch)) => Action::Edits(edits_in_patch(patch)),
        ("Edit" | "edit" | "Write" | "create", _) if input["command"] != "view" => edit_action(input)?,
        _ => return Ok(None),
    }))
}

fn is_poll(tool: &str) -> bool {
    matches!(tool, "read_bash" | "read_powershell")
}

fn after(action: Action, shown: &str) -> EventKind {
    let outcome = if matches!(action, Action::Shell(_)) { outcome(shown) } else { Outcome::default() };
    EventKind::After(action, outcome)
}

/// The output, and the client's own last line.
fn split(shown: &str) -> (&str, &str) {
    let shown = shown.trim_end();
    let (output, last) = shown.rsplit_once('\n').unwrap_or(("", shown));
    if last.starts_with('<') && last.ends_with('>') { (output, last) } else { (shown, "") }
}

fn end(shown: &str) -> End {
    let last = split(shown).1;
    match between(last, "exit code ", ">").and_then(|code| code.parse().ok()) {
        Some(code) => End::Exit(code),
        None if last.contains("shellId") => End::Unfinished,
        None => End::Unknown,
    }
}

fn outcome(shown: &str) -> Outcome {
    let (output, end) = (split(shown).0, end(shown));
    let Some(notice) = output.strip_prefix("Output too large") else { return Outcome::new(output, end) };
    let file = between(notice, "Saved to: ", "\n").filter(|file| file_name(file).contains("copilot-tool-output"));
    match file.and_then(saved_output) {
        Some(saved) => Outcome::new(split(&saved).0, end),
        None => Outcome { is_cut: true, ..Outcome::new("", end) },
    }
}

#[derive(Default)]
struct Transcript {
    source: Source,
    /// Calls that wait for their result: the tool and its input, by id.
    pending: HashMap<String, (String, Value)>,
    /// Commands that went on in the background, by the id of their shell.
    running: HashMap<String, String>,
}

impl Transcript {
    fn polled(&mut self, input: &Value, shown: &str) -> Option<EventKind> {
        let End::Exit(_) = end(shown) else { return None };
        Some(EventKind::Ended(Action::Shell(self.running.remove(text(&input["shellId"]))?), outcome(shown)))
    }

    fn completed(&mut self, data: &Value) -> Option<EventKind> {
        let (tool, input) = self.pending.remove(text(&data["toolCallId"])).filter(|_| data["success"] == true)?;
        // What hooks said, our advice too, is joined to the result.
        let shown = text(&data["result"]["content"]);
        let shown = shown.split_once(&format!("\n\nTool \"{tool}\" succeeded.")).map_or(shown, |parts| parts.0);
        if is_poll(&tool) {
            return self.polled(&input, shown);
        }
        let kind = after(action(&tool, &input).ok()??, shown);
        if let EventKind::After(_, Outcome { end: End::Unfinished, .. }) = kind {
            let shell = split(shown).1.split_once("shellId: ")?.1.split([' ', '>']).next()?;
            let command = command(&input).ok()?;
            // Runs are known by their line, so only the last of each can be followed.
            self.running.retain(|_, earlier| earlier != command);
            self.running.insert(shell.into(), command.into());
        }
        Some(kind)
    }
}

impl Reader for Transcript {
    fn wants(&self, line: &str) -> bool {
        !["\"hook.", "\"assistant.", "\"system."].iter().any(|kind| head(line, 24).contains(kind))
    }

    fn read(&mut self, mut row: Value, events: &mut Vec<Event>) -> Result<()> {
        let mut data = row["data"].take();
        let kind = match text(&row["type"]) {
            "session.start" | "session.resume" | "session.context_changed" => {
                if let Some(session) = data["sessionId"].as_str() {
                    (self.source.client, self.source.session) = (ADAPTER.name, session.into());
                }
                let cwd = data["context"]["cwd"].as_str().or(data["cwd"].as_str());
                self.source.cwd = cwd.context("the line has no cwd")?.into();
                self.source.origin.get_or_insert_with(|| self.source.cwd.clone());
                None
            }
            "user.message" if row["agentId"].is_null() => prompt(text(&data["content"])),
            "tool.execution_start" if data.is_object() => {
                let call = (text(&data["toolName"]).into(), data["arguments"].take());
                self.pending.insert(text(&data["toolCallId"]).into(), call);
                None
            }
            "tool.execution_complete" => self.completed(&data),
            _ => None,
        };
        if let Some(kind) = kind.filter(|_| self.source.cwd.has_root()) {
            let at = text(&row["timestamp"]).parse().context("the line has no valid timestamp")?;
            let agent = row["agentId"].as_str().map(Into::into);
            events.push(Event { source: Source { at, agent, ..self.source.clone() }, kind });
        }
        Ok(())
    }

    fn is_idle(&self) -> bool {
        self.pending.is_empty() && self.running.is_empty() && self.source.origin.as_ref() == Some(&self.source.cwd)
    }
}
