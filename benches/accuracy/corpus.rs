//! Reads a corpus: each project's sessions, and the answer key.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::read::MultiGzDecoder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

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
