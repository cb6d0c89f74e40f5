//! The moment at which a note is told.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::rules::Rules;
use crate::shell::{Job, is_flag, stages};
use crate::support::text::{folded, glob, is_among, one_line};

const MAX_PATTERN: usize = 200;
/// Stands for the `|` of `push|pull` while a pattern is parsed as a command.
const OR: &str = "¦";
/// The key word of a pattern that has no word without a `*`.
const ANY: &str = "*";

/// When a note is told. Each fires once for an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// The first command like this one is refused with the note, and runs if it is sent again. The pattern is a program,
    /// its first operands in order, and flags in any order; `*` is any text, and `a|b` either.
    Before(String),
    /// At a failure whose output holds this text, in upper or lower case.
    OnError(String),
    /// After an edit of a file that matches this glob.
    OnEdit(String),
}

impl Trigger {
    pub(crate) fn pattern(&self) -> &str {
        let (Self::Before(pattern) | Self::OnError(pattern) | Self::OnEdit(pattern)) = self;
        pattern
    }

    pub(crate) fn map(&self, change: impl FnOnce(&str) -> String) -> Self {
        let pattern = change(self.pattern());
        match self {
            Self::Before(_) => Self::Before(pattern),
            Self::OnError(_) => Self::OnError(pattern),
            Self::OnEdit(_) => Self::OnEdit(pattern),
        }
    }

    /// Fails if it could never fire, or would always.
    pub(crate) fn check(&self) -> Result<()> {
        let pattern = self.pattern();
        ensure!(pattern.chars().count() <= MAX_PATTERN, "a pattern has at most {MAX_PATTERN} characters");
        match self {
            _ if pattern.trim().is_empty() => bail!("the pattern is empty"),
            Self::Before(_) => {
                let is_closed = ['"', '\''].iter().all(|quote| pattern.matches(*quote).count().is_multiple_of(2));
                ensure!(is_closed, "the pattern has a quote that is not closed");
                ensure!(
                    pattern.contains(char::is_alphanumeric),
                    "the pattern would match every command; name a program"
                );
                ensure!(self.command().is_some(), "the pattern must be one simple command, such as 'git push * main'");
            }
            Self::OnEdit(_) => {
                let is_outside = pattern.starts_with(['/', '~']) || pattern.split('/').any(|part| part == "..");
                ensure!(!is_outside, "write the glob from the project's root, such as 'migrations/*.sql'");
                // Brackets are common in the names of routes, so they stand for themselves.
                let is_unclosed = pattern.matches('[').count() != pattern.matches(']').count();
                ensure!(
                    !is_unclosed && !pattern.contains(['{', '?']),
                    "a glob has only `*` and `**`, such as 'src/**/*.sql'"
                );
            }
            Self::OnError(_) => {}
        }
        Ok(())
    }

    fn command(&self) -> Option<Job> {
        let Self::Before(pattern) = self else { return None };
        let is_one = !pattern.contains(" |") && !pattern.contains("| ") && !pattern.contains(['&', ';', '<', '>', '(']);
        let [stage] = stages(&pattern.replace('|', OR), &Rules::default()).try_into().ok().filter(|_| is_one)?;
        Some(stage.job).filter(|job| !job.words.is_empty())
    }

    /// Any command that it matches has one of these among its [`key_words`]. The last word is mostly the rarest.
    pub(crate) fn keys(&self) -> Vec<String> {
        let Some(job) = self.command() else { return Vec::new() };
        let word = [job.name()].into_iter().chain(job.own_operands()).rfind(|word| !word.contains('*'));
        word.unwrap_or(ANY).split(OR).map(Into::into).collect()
    }

    pub(crate) fn matches_command(&self, job: &Job) -> bool {
        let Some(pattern) = self.command() else { return false };
        let fits = |choices: &str, word: &str| choices.split(OR).any(|choice| glob(choice, word));
        let (mut wanted, operands) = (pattern.own_operands(), job.own_operands());
        let has_option = |arg: &str| match is_flag(arg) {
            true => arg.split(OR).any(|flag| job.has_flag(flag)),
            false => job.args().any(|own| fits(arg, own.rsplit('=').next().unwrap_or(own))),
        };
        let has_options =
            pattern.args().filter(|arg| is_flag(arg) || !wanted.contains(arg) && *arg != "run").all(has_option);
        while wanted.pop_if(|last| *last == ANY).is_some() {}
        // Wrappers are looked through, unless the pattern is about one, as `sudo *` is.
        let has_wrapper = || pattern.prefix.first().is_none_or(|wrapper| job.prefix.contains(wrapper));
        fits(pattern.name(), job.name())
            && (pattern.name() != ANY || has_wrapper())
            && has_options
            && wanted.len() <= operands.len()
            && wanted.iter().zip(operands).all(|(choices, operand)| fits(choices, operand))
    }

    /// `output` is as [`folded`] and [`one_line`] make it.
    pub(crate) fn matches_output(&self, output: &str) -> bool {
        matches!(self, Self::OnError(text) if output.contains(&folded(&one_line(text))))
    }

    pub(crate) fn matches_file(&self, file: &str) -> bool {
        let Self::OnEdit(pattern) = self else { return false };
        let pattern = pattern.trim_start_matches("./");
        let pattern = if pattern.ends_with('/') { format!("{pattern}*") } else { pattern.into() };
        is_among(&[pattern.replace("**/", ""), pattern], file)
    }
}

/// The words by which the triggers that may match `job` are found.
pub fn key_words(job: &Job) -> impl Iterator<Item = &str> {
    [ANY, job.name()].into_iter().chain(job.own_operands().into_iter().take(12))
}
