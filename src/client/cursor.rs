//! Cursor, from its documentation: it is not tested against the real client.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Adapter;
use super::common::{self, edit_action, prompt, shell_action};
use super::json::{folder, text};
use crate::model::{End, EventKind, Outcome, Reply, Source};
use crate::support::paths::has_drive;

pub static ADAPTER: Adapter = Adapter {
    name: "cursor",
    event: |payload| common::event(source(payload)?, kind(payload)?),
    reply,
    is_sender: |payload| payload["cursor_version"].is_string(),
    canary: |command, cwd| common::canary(command, cwd, ["postToolUse", "Shell"], ("tool_output", Value::Null)),
    folder: |home| home.user.join(".cursor"),
    hooks: include_str!("../../hooks/cursor.json"),
    hooks_files: ["hooks.json", ".cursor/hooks.json"],
    mcp_table: |home| (home.user.join(".cursor/mcp.json"), "mcpServers"),
    ..Adapter::USUAL
};

/// On Windows, folders are spelled as in a URL: `/c:/Users`.
fn native(path: &Value) -> &str {
    text(path).strip_prefix('/').filter(|rest| has_drive(rest)).unwrap_or(text(path))
}

fn source(payload: &Value) -> Result<Source> {
    // User hooks start in `~/.cursor`, so the payload's folders are all there is to go by.
    let (root, input) = (native(&payload["workspace_roots"][0]), &payload["tool_input"]);
    let cwd = [&input["working_directory"], &input["cwd"], &payload["cwd"]].map(native);
    let cwd = cwd.into_iter().find(|path| !path.is_empty()).unwrap_or_default();
    Ok(Source {
        session: payload["conversation_id"]
            .as_str()
            .or(payload["session_id"].as_str())
            .context("the payload has no conversation_id")?
            .into(),
        call: payload["tool_use_id"].as_str().map(Into::into),
        cwd: folder(&json!(root))?.join(cwd).components().collect(),
        origin: (!root.is_empty()).then(|| root.into()),
        hides_notices: true,
        ..Source::default()
    })
}

fn kind(payload: &Value) -> Result<Option<EventKind>> {
    let (input, is_shell) = (&payload["tool_input"], matches!(text(&payload["tool_name"]), "Shell" | "Bash"));
    let millis = payload["duration"].as_f64().map(|millis| millis as u64);
    let ran = |output: String, end| {
        anyhow::Ok(Some(EventKind::After(shell_action(input)?, Outcome { millis, ..Outcome::new(output, end) })))
    };
    // A command that outlives its timeout goes on in the background, and is said to have exited with 0.
    let is_still_running = input["timeout"].as_f64().is_some_and(|limit| limit > 0.0 && millis >= Some(limit as u64));
    Ok(match common::event_name(payload)?.to_lowercase().as_str() {
        "sessionstart" => Some(EventKind::Start { compacted: false }),
        "beforesubmitprompt" => prompt(text(&payload["prompt"])),
        "pretooluse" if is_shell => Some(EventKind::Before(shell_action(input)?)),
        "pretooluse" if payload["tool_name"] == "Write" => Some(EventKind::Before(edit_action(input)?)),
        "posttooluse" if is_shell => {
            let result: Value = serde_json::from_str(text(&payload["tool_output"])).unwrap_or_default();
            match result["exitCode"].as_i64() {
                Some(code) => ran(
                    ["stdout", "stderr", "output"].map(|stream| text(&result[stream])).join("\n").trim().into(),
                    if code == 0 && is_still_running { End::Unfinished } else { End::Exit(code as i32) },
                )?,
                None => ran(text(&payload["tool_output"]).into(), End::Unknown)?,
            }
        }
        "posttoolusefailure" if is_shell && payload["is_interrupt"] != true => match text(&payload["failure_type"]) {
            "permission_denied" => None,
            "timeout" => ran(String::new(), End::TimedOut)?,
            _ => ran(text(&payload["error_message"]).into(), End::Exit(1))?,
        },
        "afterfileedit" => Some(EventKind::After(edit_action(payload)?, Outcome::default())),
        "stop" | "sessionend" => Some(EventKind::Stop),
        _ => None,
    })
}

/// Always JSON: Cursor blocks the tool when a permission hook prints anything else.
fn reply(_: &Value, reply: &Reply) -> Option<Value> {
    Some(match (&reply.refusal, &reply.advice) {
        (Some((_, reason)), _) => json!({"permission": "deny", "agent_message": reason, "user_message": reason}),
        (None, Some(advice)) => json!({"additional_context": advice}),
        (None, None) => json!({}),
    })
}
