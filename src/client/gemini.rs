//! Gemini CLI. A failed command looks like any other, but for a line near the end of what its model is shown.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Adapter;
use super::common::{self, edit_action, prompt, shell_action};
use super::json::{content, items, number_after, text};
use super::transcript::Reader;
use crate::model::{Action, End, Event, EventKind, Outcome, Reply, Source};
use crate::support::home::{Home, path_variable};
use crate::support::key::sha256;
use crate::support::text::head;

pub static ADAPTER: Adapter = Adapter {
    name: "gemini",
    event: |payload| common::event(source(payload)?, kind(payload)?),
    reply,
    canary: |command, cwd| {
        let response = json!({"llmContent": "Output: (empty)"});
        common::canary(command, cwd, ["AfterTool", "run_shell_command"], ("tool_response", response))
    },
    folder: own_folder,
    hooks: include_str!("../../hooks/gemini.json"),
    hooks_files: ["settings.json", ".gemini/settings.json"],
    mcp_table: |home| (own_folder(home).join("settings.json"), "mcpServers"),
    history: |_| vec!["tmp".into()],
    reader: |file, start| {
        head(start, 400).contains("\"projectHash\"").then(|| Box::new(Transcript::new(file, start)) as _)
    },
    ..Adapter::USUAL
};

fn own_folder(home: &Home) -> PathBuf {
    path_variable("GEMINI_CLI_HOME").unwrap_or_else(|| home.user.clone()).join(".gemini")
}

fn reply(payload: &Value, reply: &Reply) -> Option<Value> {
    let mut output = common::reply(payload, reply, "tool_input")?;
    if let Some((_, reason)) = &reply.refusal {
        output.as_object_mut()?.remove("hookSpecificOutput");
        (output["decision"], output["reason"]) = (json!("deny"), json!(reason));
    }
    Some(output)
}

fn source(payload: &Value) -> Result<Source> {
    let source = common::source(payload)?;
    Ok(Source {
        cwd: folder_of(&source.cwd, &payload["tool_input"]),
        origin: path_variable("GEMINI_PROJECT_DIR"),
        ..source
    })
}

fn kind(payload: &Value) -> Result<Option<EventKind>> {
    let action = || action(text(&payload["tool_name"]), &payload["tool_input"]);
    let response = &payload["tool_response"];
    Ok(match common::event_name(payload)? {
        "SessionStart" => (payload["source"] != "resume").then_some(EventKind::Start { compacted: false }),
        "BeforeAgent" => prompt(without_hook_context(text(&payload["prompt"]))),
        "BeforeTool" => action()?.map(EventKind::Before),
        "AfterTool" => action()?.and_then(|action| {
            after(action, &content(&response["llmContent"]), &response["returnDisplay"], !response["error"].is_null())
        }),
        "AfterAgent" | "SessionEnd" => Some(EventKind::Stop),
        _ => None,
    })
}

fn action(tool: &str, input: &Value) -> Result<Option<Action>> {
    match tool {
        "run_shell_command" => shell_action(input).map(Some),
        "replace" | "write_file" => edit_action(input).map(Some),
        _ => Ok(None),
    }
}

fn folder_of(project: &Path, input: &Value) -> PathBuf {
    project.join(input["dir_path"].as_str().or(input["directory"].as_str()).unwrap_or_default()).components().collect()
}

/// What hooks said at the start, our briefing too, is joined to the prompt.
fn without_hook_context(prompt: &str) -> &str {
    let prompt = prompt
        .trim_start()
        .strip_prefix("<hook_context>")
        .and_then(|rest| rest.split_once("</hook_context>"))
        .map_or(prompt, |parts| parts.1);
    prompt.split("<hook_context>").next().unwrap_or(prompt).trim()
}

fn after(mut action: Action, shown: &str, display: &Value, is_error: bool) -> Option<EventKind> {
    if let Action::Edits(edits) = &mut action {
        let original = display["originalContent"].as_str().filter(|original| !original.is_empty());
        edits.iter_mut().filter(|edit| edit.old.is_none()).for_each(|edit| edit.old = original.map(Into::into));
        return (!is_error).then(|| EventKind::After(action, Outcome::default()));
    }
    let shown = shown.split("<hook_context>").next().unwrap_or(shown).trim();
    let shown = shown.trim_start_matches("<untrusted_context>").trim_end_matches("</untrusted_context>").trim();
    let labels = ["Exit Code: ", "Process Group PGID: ", "Background PIDs: ", "Signal: ", "Error: (none)"];
    let mut lines: Vec<&str> = shown.lines().collect();
    let trailer = lines.split_off(
        lines.iter().rposition(|line| !labels.iter().any(|label| line.starts_with(label))).map_or(0, |last| last + 1),
    );
    let has_run = lines.iter().take(3).any(|line| line.starts_with("Output: ") || line.starts_with("Stdout: "));
    let end = match number_after(trailer.iter().copied(), "Exit Code: ") {
        _ if shown.starts_with("Command was automatically cancelled") => End::TimedOut,
        Some(code) => End::Exit(code),
        None if has_run && !trailer.iter().any(|line| line.starts_with("Signal: ") && !line.ends_with("(none)")) => {
            End::Exit(0)
        }
        None if is_error => return None,
        None => End::Unfinished,
    };
    let body = lines.join("\n");
    let output = body.split_once("Output: ").or(body.split_once("Stdout: ")).map_or(body.as_str(), |parts| parts.1);
    let output = if output == "(empty)" { "" } else { output }.replacen("\nStderr: ", "\n", 1);
    Some(EventKind::After(action, Outcome::new(output, end)))
}

/// Older versions write one JSON document. Newer ones write lines, and repeat a message as its calls finish.
struct Transcript {
    source: Source,
    /// Where the project may be: the transcript has only the hash of its path.
    guesses: Vec<PathBuf>,
    done: HashSet<String>,
}

impl Transcript {
    /// `start` is the beginning of the file.
    fn new(file: &Path, start: &str) -> Self {
        let marked = file.ancestors().take(5).find_map(|folder| fs::read_to_string(folder.join(".project_root")).ok());
        let mentioned = start
            .split('"')
            .filter(|word| Path::new(word).has_root() && word.len() < 400)
            .take(50)
            .map(|word| word.replace(r"\\", r"\").into());
        let guesses =
            marked.map(|root| root.trim().into()).into_iter().chain(mentioned).chain(std::env::current_dir()).collect();
        Self { source: Source { client: ADAPTER.name, ..Source::default() }, guesses, done: HashSet::new() }
    }

    fn message(&mut self, message: &Value, events: &mut Vec<Event>) -> Result<()> {
        self.source.at = text(&message["timestamp"]).parse().unwrap_or(self.source.at);
        if message["type"] == "user" && self.done.insert(text(&message["id"]).into()) {
            events.extend(
                prompt(without_hook_context(&content(&message["content"])))
                    .map(|kind| Event { source: self.source.clone(), kind }),
            );
        }
        for call in items(&message["toolCalls"])
            .iter()
            .filter(|call| call["result"].is_array() && call["status"] != "cancelled")
        {
            let Some(action) =
                action(text(&call["name"]), &call["args"])?.filter(|_| self.done.insert(text(&call["id"]).into()))
            else {
                continue;
            };
            let response = &call["result"][0]["functionResponse"]["response"];
            let shown = response["output"].as_str().unwrap_or(text(&response["error"]));
            let at = text(&call["timestamp"]).parse().unwrap_or(self.source.at);
            let source = Source { at, cwd: folder_of(&self.source.cwd, &call["args"]), ..self.source.clone() };
            events.extend(
                after(action, shown, &call["resultDisplay"], call["status"] == "error")
                    .map(|kind| Event { source, kind }),
            );
        }
        Ok(())
    }
}

impl Reader for Transcript {
    fn read(&mut self, row: Value, events: &mut Vec<Event>) -> Result<()> {
        if let Some(hash) = row["projectHash"].as_str() {
            let root = self
                .guesses
                .iter()
                .flat_map(|guess| guess.ancestors())
                .find(|folder| sha256(&*folder.to_string_lossy()) == hash);
            self.source.cwd = root
                .context("cannot tell which folder this session ran in; run `learn` on it from that folder")?
                .into();
            (self.source.session, self.source.origin) = (text(&row["sessionId"]).into(), Some(self.source.cwd.clone()));
        }
        if self.source.session.is_empty() {
            return Ok(());
        }
        items(&row["messages"]).iter().chain([&row]).try_for_each(|message| self.message(message, events))
    }
}
