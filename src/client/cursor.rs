//! Cursor, from its documentation: it is not tested against the real client.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::json::{folder, text};
use super::{edit_action, prompt, shell_action};
use crate::model::{End, EventKind, Outcome, Reply, Source};
use crate::support::key::Key;

pub fn source(payload: &Value) -> Result<Source> {
    // User hooks start in `~/.cursor`, so the payload's folders are all there is to go by.
    let root = &payload["workspace_roots"][0];
    let cwd = [&payload["tool_input"]["working_directory"], &payload["cwd"], root]
        .into_iter()
        .find(|path| !text(path).is_empty());
    // An edit has no call id, and arrives twice where Claude Code's hooks run as well.
    let edit = payload["edits"]
        .is_array()
        .then(|| Key::of([&payload["generation_id"], &payload["file_path"], &payload["edits"]].map(Value::to_string)));
    Ok(Source {
        session: payload["conversation_id"]
            .as_str()
            .or(payload["session_id"].as_str())
            .context("the payload has no conversation_id")?
            .into(),
        call: payload["tool_use_id"].as_str().map(Into::into).or(edit.map(String::from)),
        cwd: folder(root)?.join(cwd.map_or("", text)).components().collect(),
        origin: root.as_str().map(Into::into),
        hides_notices: true,
        ..Source::default()
    })
}

pub fn kind(payload: &Value) -> Result<Option<EventKind>> {
    let (input, is_shell) = (&payload["tool_input"], matches!(text(&payload["tool_name"]), "Shell" | "Bash"));
    let ran = |output: String, end| {
        Ok::<_, anyhow::Error>(Some(EventKind::After(
            shell_action(input)?,
            Outcome { output, end, millis: payload["duration"].as_u64() },
        )))
    };
    Ok(
        match payload["hook_event_name"].as_str().context("the payload has no hook_event_name")?.to_lowercase().as_str()
        {
            "sessionstart" => Some(EventKind::Start { compacted: false }),
            "beforesubmitprompt" => prompt(text(&payload["prompt"])),
            "pretooluse" if is_shell => Some(EventKind::Before(shell_action(input)?)),
            "pretooluse" if payload["tool_name"] == "Write" => Some(EventKind::Before(edit_action(input)?)),
            "posttooluse" if is_shell => {
                let result: Value = serde_json::from_str(text(&payload["tool_output"])).unwrap_or_default();
                match result["exitCode"].as_i64() {
                    Some(code) => ran(
                        ["stdout", "stderr", "output"].map(|stream| text(&result[stream])).join("\n").trim().into(),
                        End::Exit(code as i32),
                    )?,
                    None => ran(text(&payload["tool_output"]).into(), End::Unknown)?,
                }
            }
            "posttoolusefailure" if is_shell && payload["is_interrupt"] != true => match text(&payload["failure_type"])
            {
                "permission_denied" => None,
                "timeout" => ran(String::new(), End::TimedOut)?,
                _ => ran(text(&payload["error_message"]).into(), End::Exit(1))?,
            },
            "afterfileedit" => Some(EventKind::After(edit_action(payload)?, Outcome::default())),
            "stop" | "sessionend" => Some(EventKind::Stop),
            _ => None,
        },
    )
}

/// Always JSON: Cursor blocks the tool when a permission hook prints anything else.
pub fn reply(reply: &Reply) -> Value {
    match (&reply.refusal, &reply.advice) {
        (Some((_, reason)), _) => json!({"permission": "deny", "agent_message": reason, "user_message": reason}),
        (None, Some(advice)) => json!({"additional_context": advice}),
        (None, None) => json!({}),
    }
}
