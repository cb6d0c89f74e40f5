//! Claude Code. A failed command arrives only as `PostToolUseFailure`, and a timeout as a success.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::json::{content, end_of_file, items, number_after, text};
use super::transcript::Reader;
use super::{edit_action, prompt, shell_action};
use crate::model::{Action, End, Event, EventKind, Outcome, Source, is_inside};
use crate::rules::Rules;
use crate::shell::stages;
use crate::support::home::path_variable;
use crate::support::text::head;

const TOOLS: [&str; 4] = ["Bash", "Edit", "MultiEdit", "Write"];

pub fn source(payload: &Value) -> Result<Source> {
    let source = super::source(payload)?;
    let printed = ["stdout", "stderr"].map(|stream| text(&payload["tool_response"][stream]));
    let has_passed = payload["hook_event_name"] == "PostToolUse";
    Ok(Source {
        cwd: if has_passed {
            first_folder(&source.cwd, text(&payload["tool_input"]["command"]), &printed)
        } else {
            source.cwd.clone()
        },
        origin: path_variable("CLAUDE_PROJECT_DIR"),
        can_ask: true,
        hears_before: true,
        ..source
    })
}

pub fn kind(payload: &Value) -> Result<Option<EventKind>> {
    let action = || action(text(&payload["tool_name"]), &payload["tool_input"]);
    let millis = payload["duration_ms"].as_u64();
    Ok(match payload["hook_event_name"].as_str().context("the payload has no hook_event_name")? {
        "SessionStart" if payload["source"] == "resume" => None,
        "SessionStart" | "SubagentStart" => Some(EventKind::Start { compacted: payload["source"] == "compact" }),
        "UserPromptSubmit" => prompt(text(&payload["prompt"])),
        "PreToolUse" => action()?.map(EventKind::Before),
        "PostToolUse" => {
            let (action, response) = (action()?, &payload["tool_response"]);
            if matches!(action, Some(Action::Shell(_))) && !response["stdout"].is_string() {
                bail!("the command's tool_response has no stdout");
            }
            let mut outcome = Outcome { millis, ..success(response, &payload["tool_input"]) };
            // The payload has only the start of a long output, and a failure is at its end.
            if let Some(end) = response["persistedOutputPath"].as_str().and_then(|file| end_of_file(file, 32 << 10)) {
                outcome.output.extend(["\n", end.split_once('\n').map_or("", |cut| cut.1)]);
            }
            action.map(|action| after(action, outcome, response))
        }
        "PostToolUseFailure" => {
            let outcome = failure(text(&payload["error"]), payload["is_interrupt"] == true);
            let command = action()?.filter(|action| matches!(action, Action::Shell(_)));
            command.zip(outcome).map(|(action, outcome)| EventKind::After(action, Outcome { millis, ..outcome }))
        }
        "Stop" | "SessionEnd" => Some(EventKind::Stop),
        _ => None,
    })
}

/// After a command that exited 0, the client names the folder where it ended. A folder that it left upwards cannot be
/// known, and is called `…`.
fn first_folder(last: &Path, command: &str, printed: &[&str]) -> PathBuf {
    let has_stayed = || printed.iter().any(|text| text.contains("Shell cwd was reset") || text.contains("cd:"));
    let end = command
        .contains("cd ")
        .then(|| stages(&format!("{}\n:", head(command, 8 << 10)), &Rules::default()).pop())
        .flatten();
    let Some(moved) = end.and_then(|end| end.job.dir).filter(|dir| is_inside(dir) && !has_stayed()) else {
        return last.into();
    };
    let step_back = |folder: PathBuf, part: Component| match part {
        Component::CurDir => Some(folder),
        Component::ParentDir => Some(folder.join("…")),
        name => folder.parent().filter(|_| folder.ends_with(name)).map(Into::into),
    };
    Path::new(&moved).components().rev().try_fold(last.into(), step_back).unwrap_or(last.into())
}

fn action(tool: &str, input: &Value) -> Result<Option<Action>> {
    match tool {
        "Bash" => shell_action(input).map(Some),
        _ if TOOLS.contains(&tool) => edit_action(input).map(Some),
        _ => Ok(None),
    }
}

/// A `Write` over an existing file comes with what the file held.
fn after(mut action: Action, outcome: Outcome, response: &Value) -> EventKind {
    if let (Action::Edits(edits), Some(original)) = (&mut action, response["originalFile"].as_str()) {
        edits.iter_mut().filter(|edit| edit.old.is_none()).for_each(|edit| edit.old = Some(original.into()));
    }
    EventKind::After(action, outcome)
}

fn success(response: &Value, input: &Value) -> Outcome {
    let has = |name: &str| !response[name].is_null();
    let end = match () {
        _ if has("timedOutAfterMs") => End::TimedOut,
        _ if has("backgroundTaskId") || response["interrupted"] == true || input["run_in_background"] == true => {
            End::Unfinished
        }
        // The client excused an exit status of 1, because the last command was `grep` or the like.
        _ if has("exitMeaning") || has("returnCodeInterpretation") => End::Exit(1),
        _ => End::Exit(0),
    };
    Outcome {
        output: [text(&response["stdout"]), text(&response["stderr"])].join("\n").trim_end().into(),
        end,
        millis: None,
    }
}

/// `None` for a call that was refused, and never ran.
fn failure(error: &str, interrupted: bool) -> Option<Outcome> {
    let code = number_after(error.lines().take(1), "Exit code ");
    let output = if code.is_some() { error.split_once('\n').map_or("", |parts| parts.1) } else { error };
    let end = match code {
        _ if interrupted || output.contains("[Request interrupted") => End::Unfinished,
        _ if output.lines().take(2).any(|line| line.starts_with("Command timed out")) => End::TimedOut,
        code => End::Exit(code?),
    };
    Some(Outcome { output: output.into(), end, millis: None })
}

#[derive(Default)]
pub struct Transcript {
    /// Calls that wait for their result: the tool and its input, by id.
    pending: HashMap<String, (String, Value)>,
    source: Source,
}

impl Reader for Transcript {
    fn wants(&self, line: &str) -> bool {
        let has = |text: &str| memchr::memmem::find(line.as_bytes(), text.as_bytes()).is_some();
        match () {
            _ if has("\"tool_use_id\"") => self.pending.keys().any(|call| has(call)),
            _ if has("\"tool_use\"") => TOOLS.iter().any(|tool| has(&format!("\"{tool}\""))),
            _ => has("\"user\""),
        }
    }

    fn read(&mut self, mut row: Value, events: &mut Vec<Event>) -> Result<()> {
        if !matches!(text(&row["type"]), "user" | "assistant") {
            return Ok(());
        }
        if row["type"] == "assistant" {
            for block in row
                .pointer_mut("/message/content")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
                .filter(|block| block["type"] == "tool_use" && TOOLS.contains(&text(&block["name"])))
            {
                self.pending.insert(text(&block["id"]).into(), (text(&block["name"]).into(), block["input"].take()));
            }
            return Ok(());
        }
        let cwd = row["cwd"].as_str().context("the line has no cwd")?;
        self.source = Source {
            client: "claude",
            session: row["sessionId"].as_str().context("the line has no sessionId")?.into(),
            agent: row["agentId"].as_str().filter(|_| row["isSidechain"] == true).map(Into::into),
            at: text(&row["timestamp"]).parse().context("the line has no valid timestamp")?,
            origin: self.source.origin.take().or_else(|| Some(cwd.into())),
            cwd: cwd.into(),
            ..Source::default()
        };
        let blocks = &row["message"]["content"];
        let mut results = items(blocks).iter().filter(|block| block["type"] == "tool_result").peekable();
        if results.peek().is_none() && row["isMeta"] != true && row["isCompactSummary"] != true {
            events.extend(prompt(&content(blocks)).map(|kind| Event { source: self.source.clone(), kind }));
        }
        for result in results {
            let call = text(&result["tool_use_id"]);
            let Some((tool, input)) = self.pending.remove(call) else { continue };
            let Ok(Some(action)) = action(&tool, &input) else { continue };
            let (shown, response) = (content(&result["content"]), &row["toolUseResult"]);
            let outcome = match action {
                Action::Shell(_) if result["is_error"] == true => failure(&shown, false),
                _ if result["is_error"] == true => None,
                // Sub-agents' transcripts have only what the model was shown.
                Action::Shell(_) if !response["stdout"].is_string() => {
                    let is_running =
                        shown.starts_with("Command running in background") || shown.contains("moved to the background");
                    Some(Outcome {
                        end: if is_running { End::Unfinished } else { End::Exit(0) },
                        output: shown,
                        millis: None,
                    })
                }
                _ => Some(success(response, &input)),
            };
            let cwd = match &outcome {
                Some(passed) if result["is_error"] != true => {
                    first_folder(&self.source.cwd, text(&input["command"]), &[&passed.output])
                }
                _ => self.source.cwd.clone(),
            };
            let source = Source { call: Some(call.into()), cwd, ..self.source.clone() };
            events.extend(outcome.map(|outcome| Event { source, kind: after(action, outcome, response) }));
        }
        Ok(())
    }

    fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }
}
