//! Reads a corpus: each project's sessions, and the answer key.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::read::MultiGzDecoder;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub struct Corpus(PathBuf);

/// A failure in a session, and what should be said at it.
#[derive(Deserialize, Serialize)]
pub struct Case {
    pub project: String,
    pub session: String,
    pub step: i64,
    /// For a failure that an earlier session recovered from: a pattern for that recovery, and its kind.
    pub expect: Option<String>,
    pub fix: Option<String>,
    #[serde(flatten)]
    rest: Value,
}

impl Corpus {
    pub fn at(folder: &Path) -> Result<Self> {
        folder.canonicalize().map(Self).with_context(|| format!("cannot read {}", folder.display()))
    }

    pub fn is_sealed(&self) -> bool {
        self.0.ends_with("sealed")
    }

    /// The largest first.
    pub fn projects(&self) -> Result<Vec<String>> {
        let mut projects = Vec::new();
        for file in fs::read_dir(self.0.join("sessions"))? {
            let file = file?;
            if let Some(name) = file.file_name().to_string_lossy().strip_suffix(".jsonl.gz") {
                projects.push((std::cmp::Reverse(file.metadata()?.len()), name.replace("__", "/")));
            }
        }
        projects.sort();
        Ok(projects.into_iter().map(|(_, name)| name).collect())
    }

    pub fn cases(&self) -> Result<Vec<Case>> {
        fs::read_to_string(self.0.join("cases/recall.jsonl"))?
            .lines()
            .map(|line| Ok(serde_json::from_str(line)?))
            .collect()
    }

    /// Oldest first, each as if it had run in `checkout`.
    pub fn sessions(&self, project: &str, checkout: &Path) -> Result<impl Iterator<Item = Result<Value>>> {
        let file = File::open(self.0.join(format!("sessions/{}.jsonl.gz", project.replace('/', "__"))))?;
        Ok(BufReader::new(MultiGzDecoder::new(file)).lines().map(|line| {
            let mut session: Value = serde_json::from_str(&line?)?;
            if let Some(folder) = session["cwd"].as_str().filter(|folder| folder.len() >= 2).map(str::to_owned) {
                replace_in(&mut session, &folder, &checkout.to_string_lossy());
            }
            Ok(session)
        }))
    }
}

fn replace_in(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) => *text = text.replace(old, new),
        Value::Array(items) => items.iter_mut().for_each(|item| replace_in(item, old, new)),
        Value::Object(fields) => fields.values_mut().for_each(|field| replace_in(field, old, new)),
        _ => {}
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn is_set(value: &Value) -> bool {
    !value.is_null() && *value != false && *value != ""
}

/// The payload of a step with its result. `None` where no hook would have seen one.
pub fn call_of(step: &Value, checkout: &Path) -> Option<Value> {
    let path = checkout.join(text(&step["path"]));
    let (tool, input) = match text(&step["tool"]) {
        _ if is_set(&step["status"]) => return None,
        "shell" => ("Bash", json!({"command": step["command"]})),
        _ if is_set(&step["failed"]) || !is_set(&step["path"]) => return None,
        "edit" => ("Edit", json!({"file_path": path, "old_string": step["old"], "new_string": step["new"]})),
        "write" => ("Write", json!({"file_path": path, "content": step["content"]})),
        "read" => ("Read", json!({"file_path": path})),
        _ => return None,
    };
    let mut call = json!({"tool_name": tool, "tool_input": input});
    let status = step["exit_code"].as_i64().filter(|&code| code != 0).or(is_set(&step["failed"]).then_some(1));
    match status.filter(|_| tool == "Bash") {
        Some(code) => call["error"] = json!(format!("Exit code {code}\n{}", text(&step["output"]))),
        None => call["tool_response"] = json!({"stdout": step["output"], "exitMeaning": step["exit_note"]}),
    }
    Some(call)
}
