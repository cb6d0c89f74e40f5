//! The agents' own formats: payloads, replies, settings and transcripts. No other module knows a client's JSON.

mod claude;
pub mod codex;
mod cursor;
mod gemini;
mod generic;
pub mod json;
pub mod permissions;
pub mod transcript;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
pub use json::parse_json;
use serde_json::{Value, json};

use crate::model::{Action, Event, EventKind, FileEdit, Reply, Source};
use crate::support::clock::Time;
use crate::support::home::{Home, path_variable};
use json::text;

/// An agent's program, with the payloads that its hooks get and the replies that it takes.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Client {
    /// Claude Code
    Claude,
    /// Codex
    Codex,
    /// Gemini CLI
    Gemini,
    /// Cursor
    Cursor,
    /// Any script or framework: see docs/clients.md
    Generic,
}

/// The session id of `doctor`'s test event, which is answered and not remembered.
pub const CANARY: &str = "onceburned-canary";

impl Client {
    pub(crate) const INSTALLABLE: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Cursor];

    /// As the command line writes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Cursor => "cursor",
            Self::Generic => "generic",
        }
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Cursor => "Cursor",
            Self::Generic => "a custom agent",
        }
    }

    /// Cursor also runs the hooks in Claude Code's settings, with its own payloads.
    pub(crate) fn sender(self, payload: &Value) -> Self {
        if payload["cursor_version"].is_string() { Self::Cursor } else { self }
    }

    /// The event in a hook's payload. `None` for one that is understood and of no use.
    pub fn event(self, payload: &Value, at: Time) -> Result<Option<Event>> {
        let (source, kind) = match self {
            Self::Claude => (claude::source(payload)?, claude::kind(payload)?),
            Self::Codex => (Source { hears_before: true, ..source(payload)? }, codex::kind(payload)?),
            Self::Gemini => (gemini::source(payload)?, gemini::kind(payload)?),
            Self::Cursor => (cursor::source(payload)?, cursor::kind(payload)?),
            Self::Generic => (generic::source(payload)?, Some(generic::kind(payload)?)),
        };
        // A command for the background is not passed on as it came.
        let can_correct =
            self != Self::Cursor && !is_for_the_background(&payload["tool_input"]) && !is_for_the_background(payload);
        Ok(kind.map(|kind| Event { source: Source { client: self.name(), at, can_correct, ..source }, kind }))
    }

    /// What a hook prints in answer to `payload`. `None` where the client wants no output.
    pub fn reply(self, payload: &Value, reply: &Reply) -> Option<Value> {
        let event = text(&payload["hook_event_name"]);
        let mut output = match (self, &reply.refusal, &reply.advice) {
            (Self::Generic, ..) => return Some(generic::reply(reply)),
            (Self::Cursor, ..) => return Some(cursor::reply(reply)),
            (Self::Gemini, Some((_, reason)), _) => json!({"decision": "deny", "reason": reason}),
            (_, Some((decision, reason)), _) => {
                json!({"hookSpecificOutput": {"hookEventName": event, "permissionDecision": decision, "permissionDecisionReason": reason}})
            }
            (_, None, Some(advice)) => {
                json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": advice}})
            }
            (_, None, None) => reply.notice.as_ref().map(|_| json!({}))?,
        };
        if let Some(command) = &reply.command {
            let (mut input, specific) = (payload["tool_input"].clone(), &mut output["hookSpecificOutput"]);
            input["command"] = json!(command);
            specific["hookEventName"] = json!(event);
            specific[if self == Self::Gemini { "tool_input" } else { "updatedInput" }] = input;
            // Codex needs this, and still asks the user. Claude Code would not ask.
            if self == Self::Codex {
                specific["permissionDecision"] = json!("allow");
            }
        }
        if let Some(notice) = &reply.notice {
            output["systemMessage"] = json!(notice);
        }
        Some(output)
    }

    /// A payload that reports `command` as having passed.
    pub(crate) fn canary(self, command: &str, cwd: &Path) -> Value {
        let (event, tool, response) = match self {
            Self::Gemini => ("AfterTool", "run_shell_command", json!({"llmContent": "Output: (empty)"})),
            Self::Cursor => ("postToolUse", "Shell", Value::Null),
            Self::Codex => ("PostToolUse", "Bash", json!("")),
            Self::Claude | Self::Generic => ("PostToolUse", "Bash", json!({"stdout": ""})),
        };
        json!({
            "session_id": CANARY, "conversation_id": CANARY, "cwd": cwd.to_string_lossy(), "hook_event_name": event,
            "tool_name": tool, "tool_input": {"command": command}, "tool_response": response,
        })
    }

    /// The folder in what a client pipes to its status line.
    pub(crate) fn status_folder(payload: &Value) -> Option<PathBuf> {
        payload["cwd"].as_str().or(payload["workspace"]["current_dir"].as_str()).map(Into::into)
    }

    /// The client's own folder, wherever its variable has moved it.
    pub(crate) fn folder(self, home: &Home) -> PathBuf {
        match self {
            Self::Codex => path_variable("CODEX_HOME").unwrap_or_else(|| home.user.join(".codex")),
            Self::Gemini => path_variable("GEMINI_CLI_HOME").unwrap_or_else(|| home.user.clone()).join(".gemini"),
            Self::Cursor => home.user.join(".cursor"),
            Self::Claude | Self::Generic => {
                path_variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.user.join(".claude"))
            }
        }
    }

    pub(crate) fn transcript_folders(self, home: &Home) -> Vec<PathBuf> {
        let names: &[&str] = match self {
            Self::Claude => &["projects"],
            Self::Codex => &["sessions", "archived_sessions"],
            Self::Gemini => &["tmp"],
            Self::Cursor | Self::Generic => &[],
        };
        names.iter().map(|name| self.folder(home).join(name)).filter(|folder| folder.is_dir()).collect()
    }
}

/// The fields that Claude Code, Codex and Gemini share.
fn source(payload: &Value) -> Result<Source> {
    let optional = |name: &str| payload[name].as_str().filter(|value| !value.is_empty()).map(str::to_owned);
    Ok(Source {
        session: optional("session_id").context("the payload has no session_id")?,
        agent: optional("agent_id"),
        call: optional("tool_use_id"),
        cwd: json::folder(&payload["cwd"])?,
        ..Source::default()
    })
}

/// The edit tools of Claude Code, Gemini and Cursor take the same arguments.
fn edit_action(input: &Value) -> Result<Action> {
    let path = input["file_path"].as_str().or(input["path"].as_str()).context("the edit has no file_path")?;
    let replacement = |edit: &Value| match edit["content"].as_str().or(edit["contents"].as_str()) {
        Some(content) => FileEdit { path: path.into(), old: None, new: content.into() },
        None => FileEdit {
            path: path.into(),
            old: Some(text(&edit["old_string"]).into()),
            new: text(&edit["new_string"]).into(),
        },
    };
    Ok(Action::Edits(
        input["edits"]
            .as_array()
            .map_or_else(|| vec![replacement(input)], |edits| edits.iter().map(replacement).collect()),
    ))
}

fn shell_action(input: &Value) -> Result<Action> {
    let command = input["command"].as_str().context("the tool's input has no command")?;
    // On a line of its own, the `&` spoils no comment or here-document.
    Ok(Action::Shell(if is_for_the_background(input) { format!("{command}\n&") } else { command.into() }))
}

fn is_for_the_background(input: &Value) -> bool {
    input["run_in_background"] == true || input["is_background"] == true
}

/// Clients put their own messages into the user's turn, inside a tag such as `<task-notification>`.
fn is_typed_by_user(prompt: &str) -> bool {
    let prompt = prompt.trim_start();
    let tag = prompt.strip_prefix('<').and_then(|rest| rest.split_once('>')).map(|(tag, _)| tag);
    let is_machine_text = ["[Request interrupted", "# AGENTS.md instructions", "This session is being continued"]
        .iter()
        .any(|start| prompt.starts_with(start));
    !prompt.is_empty() && !is_machine_text && !tag.is_some_and(|tag| tag.contains(['-', '_']) && !tag.contains(' '))
}

fn prompt(text: &str) -> Option<EventKind> {
    is_typed_by_user(text).then(|| EventKind::Prompt(text.into()))
}
