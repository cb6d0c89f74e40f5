//! The event that any script or framework can send. docs/clients.md describes it.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::Adapter;
use super::common::{self, is_for_the_background, shell_action};
use super::json::{folder, text};
use crate::model::{Action, End, EventKind, FileEdit, Outcome, Reply, Source};

pub static ADAPTER: Adapter = Adapter {
    name: "generic",
    event: |event| common::event(source(event)?, Some(kind(event)?)),
    reply,
    ..Adapter::USUAL
};

const VERSION: u64 = 1;

fn source(event: &Value) -> Result<Source> {
    ensure!(event["v"] == VERSION, "an event needs \"v\": {VERSION}");
    Ok(Source {
        session: event["session"].as_str().context("an event needs a \"session\"")?.into(),
        agent: event["agent"].as_str().map(Into::into),
        call: event["id"].as_str().map(Into::into),
        cwd: folder(&event["cwd"])?,
        can_ask: true,
        hears_before: true,
        can_correct: !is_for_the_background(event),
        ..Source::default()
    })
}

fn kind(event: &Value) -> Result<EventKind> {
    let edit = || {
        let path = event["path"].as_str().context("an edit needs a \"path\"")?.into();
        Ok::<_, anyhow::Error>(Action::Edits(vec![FileEdit {
            path,
            old: event["old"].as_str().map(Into::into),
            new: text(&event["new"]).into(),
        }]))
    };
    Ok(match text(&event["type"]) {
        "start" => EventKind::Start { compacted: event["compacted"] == true },
        "prompt" => EventKind::Prompt(text(&event["text"]).into()),
        "before" if event["path"].is_string() => EventKind::Before(edit()?),
        "before" => EventKind::Before(shell_action(event)?),
        "command" => {
            let end = if event["timed_out"] == true {
                End::TimedOut
            } else {
                event["exit_code"].as_i64().map_or(End::Unknown, |code| End::Exit(code as i32))
            };
            EventKind::After(
                shell_action(event)?,
                Outcome { millis: event["duration_ms"].as_u64(), ..Outcome::new(text(&event["output"]), end) },
            )
        }
        "edit" => EventKind::After(edit()?, Outcome::default()),
        "stop" => EventKind::Stop,
        _ => bail!("an event's \"type\" is start, prompt, before, command, edit or stop"),
    })
}

pub fn reply(_: &Value, reply: &Reply) -> Option<Value> {
    let decision = reply.refusal.as_ref().map(|(decision, _)| decision);
    let mut output = json!({"v": VERSION, "advice": reply.text(), "decision": decision, "notice": reply.notice});
    if let Some(command) = &reply.command {
        output["command"] = json!(command);
    }
    Some(output)
}
