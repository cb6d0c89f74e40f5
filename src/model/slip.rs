//! A mistake that lies in one word of a command, so that it can be known in any other command before that runs.

use std::path::Path;

use super::command_change::{CommandChange, items};
use super::episode::Episode;
use super::fingerprint::missing_program;
use crate::rules::{Cause, OUTPUT};
use crate::shell::{Job, is_flag};
use crate::support::text::holds_any;

/// The signs that make a word a pattern to the shell.
pub const WILDCARDS: [char; 4] = ['*', '?', '[', '('];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SlipKind {
    MissingProgram,
    /// A flag, a flag's value or a sub-command that the program does not take.
    Rejected,
    /// A pattern that the shell tried to expand.
    Unquoted,
    /// The folder of a `cd`, which was not where the shell was.
    FailedCd,
}

#[derive(Clone, Copy)]
pub struct Slip<'a> {
    pub kind: SlipKind,
    /// What the error blamed. Of a flag with a pattern, only the name.
    pub word: &'a str,
    pub job: &'a Job,
    pub change: &'a CommandChange,
    /// It comes of the machine, and not of the project.
    pub is_machine_wide: bool,
}

/// The words by which a command may hold a slip, or its cure.
pub fn telling_words(job: &Job) -> impl Iterator<Item = &str> {
    job.prefix.iter().chain(&job.words).flat_map(|word| pieces(word))
}

fn pieces(word: &str) -> impl Iterator<Item = &str> {
    items(without_pattern(word)).take(16)
}

/// `--include=` for `--include=*.go`: no pattern after that can match a file.
pub fn without_pattern(word: &str) -> &str {
    match word.find('=') {
        Some(at) if is_flag(word) && word.contains(WILDCARDS) && !word.contains(['"', '\'', '\\']) => &word[..=at],
        _ => word,
    }
}

impl Episode {
    pub fn slip(&self) -> Option<Slip<'_>> {
        let (job, error) = (self.job.as_ref()?, self.diagnostics.first()?);
        let change = self.fix.as_ref().filter(|fix| !fix.bypass)?.command.as_ref()?;
        let slip = |kind, word, is_machine_wide| Some(Slip { kind, word, job, change, is_machine_wide });
        if let Some(program) = missing_program(&error.text) {
            let program =
                job.start().filter(|start| *start == program && !start.contains('/') && !job.sets_the_path())?;
            return slip(SlipKind::MissingProgram, program, true).filter(|_| !change.only_moves());
        }
        if !error.is_about_command() || error.cause == Cause::Timeout {
            return None;
        }
        let is_unmatched = holds_any(&error.text, OUTPUT.unmatched_pattern);
        if change.only_quotes() || is_unmatched {
            let is_for_the_program =
                |word: &&String| word.contains(WILDCARDS) && (change.only_quotes() || is_flag(word));
            return slip(
                SlipKind::Unquoted,
                without_pattern(change.removed.iter().find(is_for_the_program)?),
                is_unmatched,
            );
        }
        if change.mends_a_path() {
            let folder = job.dir.as_deref().filter(|dir| change.only_moves() && error.blames(dir))?;
            return slip(SlipKind::FailedCd, folder, false);
        }
        let (verbs, lacks_run) = (job.verbs(), job.is_task() && change.removed.is_empty() && change.added == ["run"]);
        let is_rejected = |word: &&str| {
            let is_taken_out = change.removed.iter().any(|old| pieces(old).any(|piece| piece == *word))
                && !change.added.iter().any(|new| pieces(new).any(|piece| piece == *word));
            let is_in_a_list = || change.removed.iter().any(|old| old.contains(',') && old.contains(word));
            let is_named = error.cause == Cause::Invocation || error.text.contains(word) || !is_flag(word);
            (is_taken_out || lacks_run)
                && is_named
                && (is_flag(word) || verbs.contains(word) || is_in_a_list())
                && error.blames(word)
        };
        slip(SlipKind::Rejected, job.words.iter().skip(1).flat_map(|word| pieces(word)).find(is_rejected)?, false)
    }
}

impl Slip<'_> {
    /// What the form that worked is known by: its first new word, or for a `cd` the folder that it ran in.
    pub fn cure_word(&self) -> Option<&str> {
        match self.kind {
            SlipKind::FailedCd => self.change.folder.as_deref().or(Some(self.word.trim_end_matches('/'))),
            _ => self.change.added.first().map(String::as_str),
        }
    }

    /// The work then ran in a folder that has the name which `cd` missed.
    pub fn has_found_its_folder(&self) -> bool {
        let name = self.word.trim_start_matches("./").trim_end_matches('/');
        self.change.folder.as_ref().is_none_or(|folder| Path::new(folder).ends_with(name))
    }

    /// Whether `job` makes this slip too. Where a `cd` leads, only the disk can tell.
    pub fn is_in(&self, job: &Job) -> bool {
        let has_word = || telling_words(job).any(|word| word == self.word);
        match self.kind {
            SlipKind::MissingProgram => job.start() == Some(self.word) && !job.sets_the_path(),
            SlipKind::Rejected => {
                job.is_same_tool(self.job) && has_word() && !(self.change.removed.is_empty() && self.is_mended_in(job))
            }
            SlipKind::Unquoted => has_word() && (is_flag(self.word) || job.is_same_tool(self.job)),
            SlipKind::FailedCd => false,
        }
    }

    /// Whether `job` has the words that worked.
    pub fn is_mended_in(&self, job: &Job) -> bool {
        let (words, added) = ([&job.prefix[..], &job.words].concat(), &self.change.added);
        let is_same_program = match self.kind {
            SlipKind::MissingProgram => !self.change.removed.is_empty() || words.iter().any(|word| word == self.word),
            _ => job.name() == self.job.name(),
        };
        is_same_program && !added.is_empty() && words.windows(added.len()).any(|own| own == added)
    }
}
