//! One thing that an agent did, in the form that may be stored: judged, bounded and redacted.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::change::{Change, INLINE_SCRIPT, Line};
use super::diagnostic::Diagnostic;
use crate::shell::{Job, Link, line_of, shell_word};
use crate::support::key::Key;
use crate::support::paths::tidy;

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
    /// It had not ended when it was reported.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub left_sandbox: bool,
    /// Every line that looks like a cause. In a failure, none of them is fixed yet; in a pass, all are harmless.
    #[serde(skip)]
    pub mentioned: Vec<Key>,
    /// All that a failure printed. It is not redacted, and only notes are matched against it.
    #[serde(skip)]
    pub output: String,
    /// Some of its output was thrown away.
    #[serde(skip)]
    pub discards: bool,
    /// It printed nothing.
    #[serde(skip)]
    pub is_silent: bool,
    /// Its tests were all skipped, or it found none.
    #[serde(skip)]
    pub ran_no_test: bool,
    /// Only those lines, and no exit status or summary, say that it failed.
    #[serde(skip)]
    pub is_doubtful: bool,
    /// For a run whose exit status was lost and which does not seem to have failed: what would be its causes if it
    /// had, and which job's. It did fail if one of them is known as a failure.
    #[serde(skip)]
    pub suspects: Option<(Vec<Diagnostic>, usize)>,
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

    /// The folder that `job` ran in: from the project's root, which is the empty text, or else as it was written.
    pub fn folder_of(&self, job: &Job) -> String {
        let dir = job.dir.as_deref().unwrap_or_default();
        let folder = match dir.strip_prefix(PROJECT_ROOT) {
            Some(inside) => inside.trim_start_matches('/').into(),
            None if is_inside(dir) => Path::new(&self.dir).join(dir),
            None => dir.into(),
        };
        let folder = tidy(&folder).to_string_lossy().replace('\\', "/");
        if folder == "." { String::new() } else { folder.trim_start_matches("./").into() }
    }

    /// The jobs that feed job `at` through pipes, and that job.
    pub fn pipeline_to(&self, at: usize) -> &[Job] {
        let start = self.jobs[..at].iter().rposition(|job| job.link != Link::Pipe).map_or(0, |before| before + 1);
        &self.jobs[start..=at]
    }

    /// What is piped into job `at`.
    pub fn feeder_of(&self, at: usize) -> String {
        line_of(self.pipeline_to(at).split_last().map_or(&[][..], |(_, feeders)| feeders))
    }

    /// What is kept of the inline script that job `at` ran.
    pub fn script_lines(&self, at: usize) -> impl Iterator<Item = &Line> {
        let place = self.jobs[..at].iter().filter(|job| job.runs_inline_script()).count();
        let script = self.changes.iter().filter(|change| change.file == INLINE_SCRIPT).nth(place);
        script
            .filter(|_| self.jobs[at].runs_inline_script())
            .into_iter()
            .flat_map(Change::lines)
            .filter(|line| line.added)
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

/// The command that goes to a folder of this very name. A `~` or the project's root at its start stays out of the quotes.
pub fn cd_to(dir: &str) -> String {
    let is_expanded = dir.starts_with('~') || dir.starts_with(PROJECT_ROOT);
    let (start, rest) = dir.split_at(if is_expanded { dir.find('/').map_or(dir.len(), |at| at + 1) } else { 0 });
    if rest.is_empty() { format!("cd {dir}") } else { format!("cd {start}{}", shell_word(rest)) }
}

/// The shell had nothing to expand or unescape in the operand of this `cd`.
pub fn is_literal(dir: &str) -> bool {
    !dir.contains(['$', '`', '\\', '*', '?', '"', '\''])
}

/// A folder as a `cd` can name it from anywhere.
pub fn from_root(folder: &str) -> String {
    if is_inside(folder) { format!("{PROJECT_ROOT}/{folder}").trim_end_matches('/').into() } else { folder.into() }
}
