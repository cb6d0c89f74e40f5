//! What differed between a failing run and the run that proved it fixed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::command_change::CommandChange;
use super::diagnostic::Diagnostic;
use crate::rules::{BYPASSES, CODE, Cause};
use crate::shell::{Job, is_assignment, is_flag, unquoted};
use crate::support::terms::{Embedder, Trigrams, coverage, overlap, words};
use crate::support::text::{glob, holds_any};

pub const MAX_SETUP: usize = 3;
pub const MAX_EDITS: usize = 3;
/// Changed lines, in all of a fix's edits.
pub const MAX_LINES: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fix {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<CommandChange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<FileDiff>,
    /// The command that proved it.
    pub proof: String,
    /// The proof got past this failure, and then met another.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// The proof is other work, with which the agent went on. The work that failed was not seen to pass.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub instead: bool,
    /// The error points at none of it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_guess: bool,
    /// It destroys something or silences a check.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub bypass: bool,
    /// Some of its set-up ran outside the project.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
    /// All that differed is that the proof ran outside the client's sandbox.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub left_sandbox: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FixKind {
    Command,
    Setup,
    Edit,
    Retry,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileDiff {
    pub file: String,
    /// Each starts with `+` or `-`.
    pub lines: Vec<String>,
}

impl Fix {
    pub fn kind(&self) -> FixKind {
        match self {
            Self { command: Some(_), .. } => FixKind::Command,
            _ if !self.edits.is_empty() => FixKind::Edit,
            _ if !self.setup.is_empty() => FixKind::Setup,
            _ => FixKind::Retry,
        }
    }

    /// The same work was seen to pass.
    pub fn is_proven(&self) -> bool {
        !self.partial && !self.instead
    }

    pub fn lines(&self, sign: char) -> impl Iterator<Item = &str> {
        self.edits.iter().flat_map(|edit| &edit.lines).filter_map(move |line| line.strip_prefix(sign))
    }

    pub fn texts(&self) -> impl Iterator<Item = String> {
        let lines = self.edits.iter().flat_map(|edit| &edit.lines);
        self.command.iter().map(|change| &change.to).chain(&self.setup).chain(lines).cloned()
    }

    /// What the fix brought in, and behind `-` what it took out, without the text around it.
    pub fn gist(&self) -> BTreeSet<String> {
        let code = |sign| self.lines(sign).flat_map(|line| words(without_remark(line))).collect::<BTreeSet<_>>();
        let (added, removed) = (code('+'), code('-'));
        let mut gist: BTreeSet<String> = added.difference(&removed).map(|word| word.to_string()).collect();
        gist.extend(removed.difference(&added).map(|word| format!("-{word}")));
        gist.extend(self.setup.iter().flat_map(|command| command.split(' ')).map(str::to_owned));
        if let Some(change) = &self.command {
            // Where flags or wrappers changed, the files that changed along with them are beside the point.
            let is_file = |token: &&String| {
                !is_flag(token) && !is_assignment(token) && unquoted(token).contains(['/', '.', ' '])
                    || token.parse::<u64>().is_ok()
            };
            let only_files = change.added.iter().chain(&change.removed).all(|token| is_file(&token));
            let matters = |token: &&String| only_files || !is_file(token) || change.to.starts_with(token.as_str());
            gist.extend(change.added.iter().filter(matters).cloned());
            gist.extend(change.removed.iter().filter(matters).map(|token| format!("-{token}")));
        }
        gist
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        let (own, others) = (self.gist(), other.gist());
        let spelled = |fix: &Self| fix.texts().collect::<Vec<_>>().join("\n");
        let files = |fix: &Self| fix.edits.iter().map(|edit| edit.file.clone()).collect::<Vec<_>>();
        let likeness = overlap(&own, &others);
        self.kind() == other.kind()
            && (self.bypass, self.partial) == (other.bypass, other.partial)
            && match own.is_empty() && others.is_empty() {
                true => spelled(self) == spelled(other) && files(self) == files(other),
                false => {
                    likeness >= 0.7 || likeness > 0.5 && Trigrams.similarity(&spelled(self), &spelled(other)) >= 0.9
                }
            }
    }

    /// The gist without what was taken out.
    pub fn brought_in(&self) -> BTreeSet<String> {
        let is_added = |word: &String| self.command.as_ref().is_some_and(|change| change.added.contains(word));
        self.gist().into_iter().filter(|word| !word.starts_with('-') || is_added(word)).collect()
    }

    /// Whether `attempt` did what this fix says, perhaps among other things.
    pub fn is_followed_by(&self, attempt: &Self) -> bool {
        let gist = Some(self.brought_in()).filter(|words| !words.is_empty()).unwrap_or_else(|| self.gist());
        if gist.is_empty() { self.agrees_with(attempt) } else { coverage(&gist, &attempt.gist()) >= 0.6 }
    }

    /// Every command that telling it would show.
    pub fn commands(&self) -> impl Iterator<Item = &String> {
        self.setup.iter().chain(self.command.iter().map(|change| &change.to)).chain([&self.proof])
    }

    /// Whether it silences a check: a suppression, a skipped test, a deleted assertion.
    pub fn silences_a_check(&self, error: &Diagnostic) -> bool {
        let count = |sign, signs: &[&str]| self.lines(sign).filter(|line| holds_any(line, signs)).count();
        let may_be_at_an_assertion = error.cause != Cause::Lint || holds_any(&error.text, BYPASSES.removed);
        let live_assertions =
            self.lines('+').filter(|line| !is_comment(line) && holds_any(line, BYPASSES.removed)).count();
        self.command.as_ref().is_some_and(CommandChange::drops_strictness)
            || count('+', BYPASSES.added) > 0
            || may_be_at_an_assertion && count('-', BYPASSES.removed) > live_assertions
    }
}

fn is_bypass_word(word: &str) -> bool {
    BYPASSES.words.iter().any(|pattern| glob(pattern, unquoted(word)))
}

/// It gets round a check.
pub fn is_bypass(job: &Job) -> bool {
    job.matches_any(BYPASSES.commands) || job.prefix.iter().chain(&job.words).any(|word| is_bypass_word(word))
}

pub fn is_comment(line: &str) -> bool {
    CODE.comments.iter().any(|mark| line.trim_start().starts_with(mark))
}

/// Prose in comments and strings differs each time that the same fix is made.
fn without_remark(line: &str) -> &str {
    if is_comment(line) && !holds_any(line, BYPASSES.added) {
        return "";
    }
    let line = line.trim_start();
    CODE.remarks
        .iter()
        .filter_map(|mark| line.rfind(mark))
        .find(|&at| !holds_any(&line[at..], BYPASSES.added))
        .map_or(line, |at| &line[..at])
}
