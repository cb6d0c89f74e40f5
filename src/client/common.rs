//! What the clients have in common, mostly by following Claude Code.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::json::{folder, text};
use crate::model::{Action, Event, EventKind, FileEdit, Reply, Source};

pub fn event(source: Source, kind: Option<EventKind>) -> Result<Option<Event>> {
    Ok(kind.map(|kind| Event { source, kind }))
}

pub fn source(payload: &Value) -> Result<Source> {
    let optional = |name: &str| payload[name].as_str().filter(|value| !value.is_empty()).map(str::to_owned);
    Ok(Source {
        session: optional("session_id").context("the payload has no session_id")?,
        agent: optional("agent_id"),
        call: optional("tool_use_id"),
        cwd: folder(&payload["cwd"])?,
        // A command for the background is not passed on as it came.
        can_correct: !is_for_the_background(&payload["tool_input"]),
        ..Source::default()
    })
}

pub fn event_name(payload: &Value) -> Result<&str> {
    payload["hook_event_name"].as_str().context("the payload has no hook_event_name")
}

/// An event that is not about a tool.
pub fn lifecycle(payload: &Value) -> Result<Option<EventKind>> {
    Ok(match event_name(payload)? {
        "SessionStart" if payload["source"] == "resume" => None,
        "SessionStart" | "SubagentStart" => Some(EventKind::Start { compacted: payload["source"] == "compact" }),
        "UserPromptSubmit" => prompt(text(&payload["prompt"])),
        "Stop" | "SessionEnd" => Some(EventKind::Stop),
        _ => None,
    })
}

/// A corrected command goes under `input_key`, with the rest of the tool's input.
pub fn reply(payload: &Value, reply: &Reply, input_key: &str) -> Option<Value> {
    let event = text(&payload["hook_event_name"]);
    let mut output = match (&reply.refusal, &reply.advice) {
        (Some((decision, reason)), _) => {
            json!({"hookSpecificOutput": {"hookEventName": event, "permissionDecision": decision, "permissionDecisionReason": reason}})
        }
        (None, Some(advice)) => json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": advice}}),
        (None, None) => reply.notice.as_ref().map(|_| json!({}))?,
    };
    if let Some(command) = &reply.command {
        let (mut input, specific) = (payload["tool_input"].clone(), &mut output["hookSpecificOutput"]);
        input["command"] = json!(command);
        (specific["hookEventName"], specific[input_key]) = (json!(event), input);
    }
    if let Some(notice) = &reply.notice {
        output["systemMessage"] = json!(notice);
    }
    Some(output)
}

pub fn canary(command: &str, cwd: &str, [event, tool]: [&str; 2], (key, result): (&str, Value)) -> Value {
    json!({
        "session_id": super::CANARY, "cwd": cwd, "hook_event_name": event, "tool_name": tool,
        "tool_input": {"command": command}, key: result,
    })
}

/// The edit tools differ only in how they spell their arguments.
pub fn edit_action(input: &Value) -> Result<Action> {
    let field = |value: &Value, names: [&str; 3]| names.iter().find_map(|name| value[name].as_str().map(String::from));
    let path = field(input, ["file_path", "filePath", "path"]).context("the edit has no file_path")?;
    let replacement = |edit: &Value| match field(edit, ["content", "contents", "file_text"]) {
        Some(content) => FileEdit { path: path.clone(), old: None, new: content },
        None => FileEdit {
            path: path.clone(),
            old: Some(field(edit, ["old_string", "oldString", "old_str"]).unwrap_or_default()),
            new: field(edit, ["new_string", "newString", "new_str"]).unwrap_or_default(),
        },
    };
    Ok(Action::Edits(
        input["edits"]
            .as_array()
            .map_or_else(|| vec![replacement(input)], |edits| edits.iter().map(replacement).collect()),
    ))
}

pub fn command(input: &Value) -> Result<&str> {
    input["command"].as_str().context("the tool's input has no command")
}

pub fn shell_action(input: &Value) -> Result<Action> {
    let command = command(input)?;
    Ok(if is_for_the_background(input) { in_background(command) } else { Action::Shell(command.into()) })
}

/// On a line of its own, the `&` spoils no comment or here-document.
pub fn in_background(command: &str) -> Action {
    Action::Shell(format!("{command}\n&"))
}

pub fn is_for_the_background(input: &Value) -> bool {
    input["run_in_background"] == true || input["is_background"] == true || input["mode"] == "async"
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

pub fn prompt(text: &str) -> Option<EventKind> {
    is_typed_by_user(text).then(|| EventKind::Prompt(text.into()))
}

/// The text between the first `start` and the `end` after it.
pub fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}
