//! One thing that an agent did, in the form that may be stored: judged, bounded and redacted.

use serde::{Deserialize, Serialize};

use super::change::{Change, INLINE_SCRIPT};
use super::diagnostic::Diagnostic;
use crate::shell::Job;
use crate::support::key::Key;

pub const TITLE_LENGTH: usize = 120;

/// Stands for the root of whichever checkout the agent is in, where a `cd` must not be relative.
pub const PROJECT_ROOT: &str = "<project root>";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub kind: StepKind,
    /// A prompt's title, or a command without its here-documents and messages.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    pub status: Status,
    /// The folder that it ran in.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub dir: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<Job>,
    /// Which job failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub culprit: Option<usize>,
    /// What the output was piped through.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub filter: String,
    /// The likely causes of a failure, best first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Diagnostic>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub millis: Option<u64>,
    /// Every line that looks like a cause. In a failure, none of them is fixed yet; in a pass, all are harmless.
    #[serde(skip)]
    pub mentioned: Vec<Key>,
    /// Only those lines, and no exit status or summary, say that it failed.
    #[serde(skip)]
    pub is_doubtful: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StepKind {
    Prompt,
    #[default]
    Command,
    Edit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Passed,
    Failed,
    /// No failure showed, but a filter hid too much of the output to be sure.
    Unclear,
    /// It has not finished, or it was a question answered with "no".
    Unproven,
}

impl Status {
    /// Part of the stored key of a call that has no id, so these words must stay.
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "Passed",
            Self::Failed => "Failed",
            Self::Unclear => "Unclear",
            Self::Unproven => "Unproven",
        }
    }
}

impl Step {
    /// The step in one line.
    pub fn summary(&self) -> String {
        let mut files: Vec<&str> = self.changes.iter().map(|change| change.file.as_str()).collect();
        files.dedup();
        if self.kind == StepKind::Edit { format!("edit {}", files.join(", ")) } else { self.text.clone() }
    }

    pub fn project_files(&self) -> Vec<String> {
        self.changes.iter().map(|change| change.file.clone()).filter(|file| is_inside(file)).collect()
    }

    pub fn failed_job(&self) -> Option<&Job> {
        self.jobs.get(self.culprit?)
    }

    /// The jobs that are known to have passed.
    pub fn passed_jobs(&self) -> &[Job] {
        if self.status == Status::Passed { &self.jobs } else { &[] }
    }
}

/// Whether a stored path lies in the project.
pub fn is_inside(file: &str) -> bool {
    !file.starts_with(['/', '~', '$']) && !file.contains(':') && file != INLINE_SCRIPT
}
