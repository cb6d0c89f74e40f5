//! Claude Code. A failed command arrives only as `PostToolUseFailure`. One that outlives its timeout arrives as a
//! success and goes on in the background, and its real result comes later, as a prompt.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::Adapter;
use super::common::{self, between, command, edit_action, in_background, prompt, shell_action};
use super::json::{content, items, number_after, saved_output, text};
use super::transcript::{Reader, look_back};
use crate::model::{Action, End, Event, EventKind, FileEdit, Outcome, Source, is_inside};
use crate::observe::patch::edits_in_patch;
use crate::rules::Rules;
use crate::shell::stages;
use crate::support::home::path_variable;
use crate::support::text::head;

pub static ADAPTER: Adapter = Adapter {
    name: "claude",
    event,
    canary: |command, cwd| {
        common::canary(command, cwd, ["PostToolUse", "Bash"], ("tool_response", json!({"stdout": ""})))
    },
    folder: |home| path_variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.user.join(".claude")),
    hooks: include_str!("../../hooks/hooks.json"),
    hooks_files: ["settings.json", ".claude/settings.local.json"],
    mcp_table: |home| {
        (path_variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.user.clone()).join(".claude.json"), "mcpServers")
    },
    history: |_| vec!["projects".into()],
    ..Adapter::USUAL
};

const TOOLS: [&str; 6] = ["Bash", "PowerShell", "Edit", "MultiEdit", "Write", "NotebookEdit"];
const NOTIFICATION: &str = "<task-notification>";
/// How many characters the client keeps of an output, before it cuts the middle out of a failure's.
const KEPT: usize = 30_000;

fn event(payload: &Value) -> Result<Option<Event>> {
    let source = common::source(payload)?;
    let (tool, input, response) = (text(&payload["tool_name"]), &payload["tool_input"], &payload["tool_response"]);
    // Corrections are written for a Unix shell.
    let can_correct = source.can_correct && tool == "Bash";
    let origin = path_variable("CLAUDE_PROJECT_DIR");
    let source = Source { origin, can_ask: true, hears_before: true, can_correct, ..source };
    let (outcome, has_passed) = match common::event_name(payload)? {
        "UserPromptSubmit" if text(&payload["prompt"]).starts_with(NOTIFICATION) => {
            return Ok(notified(payload, source));
        }
        "PreToolUse" if tool == "Monitor" => {
            return common::event(source, command(input).ok().map(in_background).map(EventKind::Before));
        }
        "PreToolUse" => return common::event(source, action(tool, input)?.map(EventKind::Before)),
        "PostToolUse" if is_shell(tool) && !response["stdout"].is_string() => {
            bail!("the command's tool_response has no stdout")
        }
        "PostToolUse" => {
            let mut outcome = success(response, input);
            // The payload has only the start of a long output, and a failure is at its end.
            if let Some(end) = saved_output(text(&response["persistedOutputPath"])) {
                outcome.output.extend(["\n", &end]);
            }
            (Some(outcome), true)
        }
        "PostToolUseFailure" if is_shell(tool) => {
            (failure(text(&payload["error"]), payload["is_interrupt"] == true), false)
        }
        _ => return common::event(source, common::lifecycle(payload)?),
    };
    let outcome = outcome.map(|outcome| Outcome { millis: payload["duration_ms"].as_u64(), ..outcome });
    outcome.map_or(Ok(None), |outcome| Call { tool, input, response, has_passed }.after(outcome, source))
}

/// The notification does not say what ran, or where. The transcript does.
fn notified(payload: &Value, source: Source) -> Option<Event> {
    let note = text(&payload["prompt"]);
    let call = field(note, "tool-use-id")?;
    let ended = |mut reader: Transcript| reader.ended(note);
    let event = look_back(Path::new(payload["transcript_path"].as_str()?), call, ended)?;
    Some(Event { source: Source { cwd: event.source.cwd, call: event.source.call, ..source }, kind: event.kind })
}

fn field<'a>(note: &'a str, name: &str) -> Option<&'a str> {
    between(note, &format!("<{name}>"), &format!("</{name}>"))
}

/// `None` for a task that was stopped.
fn notified_outcome(note: &str) -> Option<Outcome> {
    field(note, "status").filter(|status| matches!(*status, "completed" | "failed"))?;
    let code = field(note, "summary")?.rsplit_once("exit code ")?.1.trim_end_matches(')').parse().ok()?;
    let name = format!("{}.output", field(note, "task-id")?);
    let saved = field(note, "output-file").filter(|file| Path::new(file).ends_with(name)).and_then(saved_output);
    let output = saved.as_deref().map(|text| text.rsplit_once("\n[exited with code ").map_or(text, |parts| parts.0));
    let (is_cut, output) = (output.is_none(), output.unwrap_or_default().into());
    Some(Outcome { output, end: End::Exit(code), is_cut, ..Outcome::default() })
}

fn is_shell(tool: &str) -> bool {
    matches!(tool, "Bash" | "PowerShell")
}

fn action(tool: &str, input: &Value) -> Result<Option<Action>> {
    match tool {
        _ if is_shell(tool) => shell_action(input).map(Some),
        "NotebookEdit" => {
            let new = if input["edit_mode"] == "delete" { "" } else { text(&input["new_source"]) };
            edit_action(&json!({"path": input["notebook_path"], "new_string": new})).map(Some)
        }
        _ if TOOLS.contains(&tool) => edit_action(input).map(Some),
        _ => Ok(None),
    }
}

/// A call that has returned, as a hook and a transcript both have it.
struct Call<'a> {
    tool: &'a str,
    input: &'a Value,
    response: &'a Value,
    has_passed: bool,
}

impl Call<'_> {
    fn after(&self, mut outcome: Outcome, mut source: Source) -> Result<Option<Event>> {
        let Self { tool, input, response, has_passed } = *self;
        let Some(mut action) = action(tool, input)? else { return Ok(None) };
        match &mut action {
            Action::Edits(edits) => {
                // A `Write` comes with what the file held, and a `NotebookEdit` with what the cell did.
                for edit in edits {
                    let original = response["originalFile"].as_str().filter(|_| edit.old.is_none());
                    edit.old = original.or(response["old_source"].as_str()).map(Into::into).or(edit.old.take());
                }
            }
            Action::Shell(line) => {
                if matches!(outcome.end, End::Exit(_)) && (has_passed || tool == "PowerShell") {
                    source.cwd = first_folder(&source.cwd, line, &outcome.output);
                }
                outcome.edits = items(&response["bashEditDiff"]["files"]).iter().flat_map(diffed).collect();
                outcome.left_sandbox = input["dangerouslyDisableSandbox"] == true;
            }
        }
        common::event(source, Some(EventKind::After(action, outcome)))
    }
}

fn diffed(file: &Value) -> Vec<FileEdit> {
    let lines = |hunk| ["@@"].into_iter().chain(items(hunk).iter().map(text));
    let hunks: Vec<&str> = items(&file["hunks"]).iter().flat_map(|hunk| lines(&hunk["lines"])).collect();
    edits_in_patch(&format!("*** Update File: {}\n{}", text(&file["filePath"]), hunks.join("\n")))
}

/// After a command that exited 0, and after any in PowerShell, the client names the folder where it ended. A folder
/// that it left upwards cannot be known, and is called `…`.
fn first_folder(last: &Path, command: &str, output: &str) -> PathBuf {
    let has_stayed = || ["Shell cwd was reset", "cd:", "Set-Location:"].iter().any(|sign| output.contains(sign));
    let end = (["cd ", "pushd ", "-Location "].iter().any(|word| command.contains(word)))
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
    Outcome::new([text(&response["stdout"]), text(&response["stderr"])].join("\n").trim_end(), end)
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
    let (output, is_cut) = without_cuts(output).unwrap_or_else(|| (output.into(), false));
    Some(Outcome { is_cut, ..Outcome::new(output, end) })
}

/// The whole lines of an output that was shortened, and whether its end was lost.
fn without_cuts(output: &str) -> Option<(String, bool)> {
    let (start, rest) = output.split_once("\n\n... [")?;
    let (count, end) = rest.split_once(" characters truncated] ...\n")?;
    let length = start.encode_utf16().count() + count.parse::<usize>().ok()? + end.encode_utf16().count();
    let is_cut = length.abs_diff(KEPT) < 50 || end.trim_end().ends_with(" truncated] ...");
    let whole_lines = |text| str::rsplit_once(text, '\n').map_or("", |cut| cut.0);
    let end = end.trim_start_matches('\n').split_once('\n').map_or("", |cut| cut.1);
    Some((format!("{}\n{}", whole_lines(start), if is_cut { whole_lines(end) } else { end }), is_cut))
}

#[derive(Default)]
pub struct Transcript {
    /// Calls that wait for their result: the tool and its input, by id.
    pending: HashMap<String, (String, Value)>,
    /// Commands that went on in the background, each with the folder that it began in.
    running: HashMap<String, (String, PathBuf)>,
    source: Source,
}

impl Transcript {
    fn ended(&mut self, note: &str) -> Option<Event> {
        let (call, (command, cwd)) = self.running.remove_entry(field(note, "tool-use-id")?)?;
        let kind = EventKind::Ended(Action::Shell(command), notified_outcome(note)?);
        Some(Event { source: Source { call: Some(call), cwd, ..self.source.clone() }, kind })
    }

    fn result(&mut self, result: &Value, response: &Value) -> Option<Event> {
        let (call, (tool, input)) = self.pending.remove_entry(text(&result["tool_use_id"]))?;
        let (shown, has_passed) = (content(&result["content"]), result["is_error"] != true);
        let outcome = match () {
            _ if !has_passed => failure(&shown, false).filter(|_| is_shell(&tool))?,
            // Sub-agents' transcripts have only what the model was shown.
            _ if is_shell(&tool) && !response["stdout"].is_string() => {
                let is_running =
                    shown.starts_with("Command running in background") || shown.contains("moved to the background");
                Outcome::new(shown, if is_running { End::Unfinished } else { End::Exit(0) })
            }
            _ => success(response, &input),
        };
        if has_passed && matches!(outcome.end, End::TimedOut | End::Unfinished) {
            self.running.insert(call.clone(), (text(&input["command"]).into(), self.source.cwd.clone()));
        }
        let source = Source { call: Some(call), ..self.source.clone() };
        Call { tool: &tool, input: &input, response, has_passed }.after(outcome, source).ok()?
    }
}

impl Reader for Transcript {
    fn wants(&self, line: &str) -> bool {
        let has = |text: &str| memchr::memmem::find(line.as_bytes(), text.as_bytes()).is_some();
        match () {
            _ if has("\"tool_use_id\"") => self.pending.keys().any(|call| has(call)),
            _ if has("\"tool_use\"") => TOOLS.iter().any(|tool| has(&format!("\"{tool}\""))),
            _ => has("\"user\"") || !self.running.is_empty() && has(NOTIFICATION),
        }
    }

    fn read(&mut self, mut row: Value, events: &mut Vec<Event>) -> Result<()> {
        match text(&row["type"]) {
            "user" => {}
            "assistant" => {
                let blocks = row.pointer_mut("/message/content").and_then(Value::as_array_mut).into_iter().flatten();
                for block in blocks.filter(|block| block["type"] == "tool_use" && TOOLS.contains(&text(&block["name"])))
                {
                    let call = (text(&block["name"]).into(), block["input"].take());
                    self.pending.insert(text(&block["id"]).into(), call);
                }
                return Ok(());
            }
            // A notification that came in the middle of a turn.
            "attachment" => {
                events.extend(self.ended(text(&row["attachment"]["prompt"])));
                return Ok(());
            }
            _ => return Ok(()),
        }
        let cwd = row["cwd"].as_str().context("the line has no cwd")?;
        self.source = Source {
            client: ADAPTER.name,
            session: row["sessionId"].as_str().context("the line has no sessionId")?.into(),
            agent: row["agentId"].as_str().filter(|_| row["isSidechain"] == true).map(Into::into),
            at: text(&row["timestamp"]).parse().context("the line has no valid timestamp")?,
            origin: self.source.origin.take().or_else(|| Some(cwd.into())),
            cwd: cwd.into(),
            ..Source::default()
        };
        let blocks = &row["message"]["content"];
        let mut results = items(blocks).iter().filter(|block| block["type"] == "tool_result").peekable();
        if results.peek().is_none() && row["isCompactSummary"] != true {
            let said = content(blocks);
            events.extend(said.split(NOTIFICATION).skip(1).filter_map(|note| self.ended(note)));
            let prompt = prompt(&said).filter(|_| row["isMeta"] != true);
            events.extend(prompt.map(|kind| Event { source: self.source.clone(), kind }));
        }
        events.extend(results.filter_map(|result| self.result(result, &row["toolUseResult"])));
        Ok(())
    }

    fn is_idle(&self) -> bool {
        self.pending.is_empty() && self.running.is_empty()
    }
}
