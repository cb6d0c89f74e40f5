//! Plays one project's sessions as Claude Code's hook payloads. No recorded command is ever run.

use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use onceburned::{Client, Home, Memory, Time};
use serde::Serialize;
use serde_json::{Value, json};

use crate::corpus::{Corpus, call_of, is_set, text};

/// About what a hook takes. With a made-up clock, every run gives the same advice.
const MILLIS_AN_EVENT: i64 = 4;
pub const CORRECTED: &str = "ran instead: ";

#[derive(Default)]
pub struct Replay {
    pub sessions: Vec<String>,
    pub calls: usize,
    /// Refusals and corrections of a simple command that passed in the recording.
    pub needless_stops: usize,
    pub faults: usize,
    pub advice: Vec<Advice>,
}

/// Text that reached the model.
#[derive(Serialize)]
pub struct Advice {
    pub session: String,
    /// -1 before the first step.
    pub step: i64,
    pub event: &'static str,
    pub text: String,
    pub refusal: bool,
}

struct Player {
    memory: Memory,
    checkout: PathBuf,
    cwd: PathBuf,
    clock: Time,
    replay: Replay,
}

pub fn replay(corpus: &Corpus, project: &str, autocorrect: bool) -> Result<Replay> {
    let scratch = tempfile::tempdir()?;
    let user = scratch.path().canonicalize()?.join("home");
    let (checkout, data) = (user.join("code").join(project.split('/').nth(1).unwrap_or(project)), user.join("memory"));
    fs::create_dir_all(checkout.join(".git"))?;
    fs::write(checkout.join(".git/config"), format!("[remote \"origin\"]\nurl = https://example.com/{project}.git\n"))?;
    fs::create_dir_all(&data)?;
    fs::write(data.join("config.toml"), format!("advice.autocorrect = {autocorrect}"))?;
    let memory = Memory::open(Home { user, data: data.clone(), config: data.clone() })?;
    let mut player = Player {
        memory,
        checkout: checkout.clone(),
        cwd: checkout.clone(),
        clock: Time::now(),
        replay: Replay::default(),
    };
    for session in corpus.sessions(project, &checkout)? {
        player.play(&session?)?;
    }
    let faults = fs::read_to_string(data.join("faults.jsonl")).unwrap_or_default();
    Ok(Replay {
        faults: faults.lines().filter(|fault| fault.contains("\"is_payload\":false")).count(),
        ..player.replay
    })
}

impl Player {
    fn play(&mut self, session: &Value) -> Result<()> {
        self.replay.sessions.push(text(&session["id"]).into());
        self.cwd.clone_from(&self.checkout);
        self.send(-1, "SessionStart", json!({"source": "startup"}))?;
        let prompt = Some(text(&session["prompt"])).filter(|prompt| !prompt.is_empty());
        self.send(-1, "UserPromptSubmit", json!({"prompt": prompt.unwrap_or("continue")}))?;
        let steps = session["steps"].as_array().map_or(&[][..], Vec::as_slice);
        for (index, step) in steps.iter().enumerate() {
            if step["tool"] == "prompt" {
                self.send(index as i64, "Stop", json!({}))?;
                self.send(index as i64, "UserPromptSubmit", json!({"prompt": step["text"]}))?;
            } else if let Some(call) = call_of(step, &self.checkout) {
                self.call(index as i64, step, call, last_folder(session, &steps[index..]))?;
            }
        }
        ["Stop", "SessionEnd"]
            .into_iter()
            .try_for_each(|event| self.send(steps.len() as i64, event, json!({})).map(drop))
    }

    /// A call that is refused still runs as it did in the recording.
    fn call(&mut self, index: i64, step: &Value, mut call: Value, last_folder: &str) -> Result<()> {
        call["tool_use_id"] = json!(format!("toolu_{}_{index}", self.replay.sessions.last().unwrap()));
        self.cwd = self.folder(text(&step["cwd"]))?;
        let is_refused = self.send(index, "PreToolUse", call.clone())?;
        let surely_passed = step["exit_code"] == 0 && !text(&step["command"]).contains(['|', ';', '\n']);
        self.replay.needless_stops += usize::from(is_refused && surely_passed);
        self.replay.calls += 1;
        self.touch(&call["tool_input"])?;
        if call["error"].is_string() {
            return self.send(index, "PostToolUseFailure", call).map(drop);
        }
        self.cwd = self.folder(last_folder)?;
        self.send(index, "PostToolUse", call).map(drop)
    }

    /// True if it was refused or corrected.
    fn send(&mut self, step: i64, event: &'static str, mut payload: Value) -> Result<bool> {
        let session = self.replay.sessions.last().unwrap().clone();
        (payload["hook_event_name"], payload["session_id"], payload["cwd"]) =
            (json!(event), json!(session), json!(self.cwd));
        self.clock.0 += MILLIS_AN_EVENT;
        let reply =
            Client::Claude.event(&payload, self.clock)?.map(|event| self.memory.handle(event)).unwrap_or_default();
        let refusal = reply.refusal.is_some();
        let ran = reply.command.as_ref().map(|command| format!("{CORRECTED}{command}\n")).unwrap_or_default();
        self.replay.advice.extend(reply.text().map(|text| Advice { session, step, event, text: ran + text, refusal }));
        Ok(refusal || reply.command.is_some())
    }

    /// `None` for a path outside the checkout, in git's own folder, or below a file.
    fn inside(&self, path: &str) -> Option<PathBuf> {
        let mut full = PathBuf::new();
        for part in self.checkout.join(path).components() {
            if part == Component::ParentDir { _ = full.pop() } else { full.push(part) }
        }
        let is_free = !full.iter().any(|part| part == ".git") && !full.ancestors().skip(1).any(Path::is_file);
        (full.starts_with(&self.checkout) && is_free).then_some(full)
    }

    /// The recorded folder where it lies in the checkout, and else the checkout.
    fn folder(&self, path: &str) -> Result<PathBuf> {
        let folder = self.inside(path).filter(|folder| !folder.is_file()).unwrap_or(self.checkout.clone());
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    /// Leaves an edit's new text in its file, for the checks that look at the disk.
    fn touch(&self, input: &Value) -> Result<()> {
        let Some(file) = input["file_path"].as_str().and_then(|path| self.inside(path)).filter(|file| !file.is_dir())
        else {
            return Ok(());
        };
        fs::create_dir_all(file.parent().unwrap())?;
        let new = input["new_string"].as_str().unwrap_or(text(&input["content"]));
        Ok(writeln!(fs::OpenOptions::new().create(true).append(true).open(file)?, "{new}")?)
    }
}

/// Where the first of `steps` ended. Claude Code's shell stays put, so the next command began there.
fn last_folder<'a>(session: &Value, steps: &'a [Value]) -> &'a str {
    let is_in_main_shell = |step: &&Value| step["tool"] == "shell" && !is_set(&step["subagent"]);
    let may_move = session["client"] == "claude-code"
        && is_in_main_shell(&&steps[0])
        && text(&steps[0]["command"]).contains("cd ");
    text(&steps[1..].iter().find(is_in_main_shell).filter(|_| may_move).unwrap_or(&steps[0])["cwd"])
}
