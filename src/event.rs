//! What an agent did and what it is told, in no client's terms. Nothing here is redacted yet, so none of it is stored.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::clock::Time;

#[derive(Clone, Debug)]
pub struct Event {
    pub source: Source,
    pub kind: Kind,
}

/// Who, where and when.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub client: &'static str,
    pub session: String,
    /// Set for a sub-agent, which has a context of its own.
    pub agent: Option<String>,
    pub call: Option<String>,
    pub at: Time,
    pub cwd: PathBuf,
    /// Where the session began. Outside git, this keeps a `cd` from starting another project.
    pub origin: Option<PathBuf>,
    /// The client can put a question to the user.
    pub can_ask: bool,
    /// What is said before a tool runs reaches the model, if only afterwards.
    pub hears_before: bool,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Start { compacted: bool },
    Prompt(String),
    Before(Action),
    After(Action, Outcome),
    Stop,
}

#[derive(Clone, Debug)]
pub enum Action {
    Shell(String),
    Edits(Vec<FileEdit>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileEdit {
    pub path: String,
    /// `None` where a whole file is written, and what it held before is unknown.
    pub old: Option<String>,
    pub new: String,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub output: String,
    pub end: End,
    pub millis: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum End {
    Exit(i32),
    /// It ended, and the client did not say how.
    #[default]
    Unknown,
    TimedOut,
    /// Sent to the background or interrupted.
    Unfinished,
}

#[derive(Debug, Default)]
pub struct Reply {
    /// For the model.
    pub advice: Option<String>,
    /// Keeps a tool from running; only ever [`Decision::Ask`] or [`Decision::Deny`].
    pub refusal: Option<(Decision, String)>,
    /// For the user.
    pub notice: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Warn,
    Ask,
    #[default]
    Deny,
}

impl Reply {
    pub fn advice(advice: Option<String>) -> Self {
        Self { advice, ..Self::default() }
    }
}
