//! The moment at which a note is told.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::rules::{Rules, SHELL};
use crate::shell::{Job, is_assignment, is_flag, stages};
use crate::support::text::{folded, glob, is_among, one_line};

const MAX_PATTERN: usize = 200;
const MAX_OPERANDS: usize = 12;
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
        if pattern.prefix.is_empty()
            && pattern.words.len() == 1
            && job.prefix.iter().any(|word| fits(pattern.name(), word))
        {
            return true;
        }
        let mut wanted = pattern.own_operands();
        let has_flag = |flag: &str| {
            let letters = flag.strip_prefix('-').filter(|letters| letters.chars().all(|c| c.is_ascii_alphabetic()));
            job.has_flag(flag)
                || job.has_flag(&format!("{flag}.*"))
                || letters.is_some_and(|letters| letters.chars().all(|letter| job.has_flag(&format!("-{letter}"))))
        };
        let has_option = |arg: &str| match is_flag(arg) && arg != "--" {
            true => arg.split(OR).any(has_flag),
            false => job.args().any(|own| fits(arg, own.rsplit('=').next().unwrap_or(own))),
        };
        let has_options =
            pattern.args().filter(|arg| is_flag(arg) || !wanted.contains(arg) && *arg != "run").all(has_option);
        while wanted.pop_if(|last| *last == ANY).is_some() {}
        // A script is the same however it is started.
        let is_interpreted = pattern
            .start()
            .is_some_and(|start| SHELL.interpreters.contains(&start.trim_end_matches(|c: char| !c.is_alphabetic())));
        let mut wrappers = pattern.prefix.iter().filter(|word| !is_interpreted || is_assignment(word));
        fits(pattern.name(), job.name())
            && has_options
            && wrappers.all(|wrapper| job.prefix.iter().any(|own| fits(wrapper, own)))
            && has_operands(job, &wanted)
    }

    /// `output` is as [`folded`] and [`one_line`] make it.
    pub(crate) fn matches_output(&self, output: &str) -> bool {
        matches!(self, Self::OnError(text) if output.contains(&folded(&one_line(text))))
    }

    pub(crate) fn matches_file(&self, file: &str) -> bool {
        let Self::OnEdit(pattern) = self else { return false };
        let mut globs = vec![String::new()];
        for (at, part) in pattern.split("**/").enumerate() {
            // It stands for any folders, or for none.
            let gaps = if at == 0 { &[""][..] } else { &["", "*/"] };
            globs = globs
                .iter()
                .flat_map(|start| gaps.iter().map(move |gap| format!("{start}{gap}{part}")))
                .take(64)
                .collect();
        }
        let choices =
            globs.iter().flat_map(|all| all.split('|')).map(|one| one.trim_start_matches("./").trim_end_matches('/'));
        is_among(&choices.flat_map(|one| [one.into(), format!("{one}/*")]).collect::<Vec<_>>(), file)
    }
}

fn fits(choices: &str, word: &str) -> bool {
    choices.split(OR).any(|choice| glob(choice, word))
}

/// Whether its operands begin with `wanted`. A setting, and a word that may be a flag's value, can stand between them.
fn has_operands(job: &Job, wanted: &[&str]) -> bool {
    let args: Vec<&str> = job.args().collect();
    let may_be_value =
        |word: &str| is_assignment(word) || args.windows(2).any(|pair| is_flag(pair[0]) && pair[1] == word);
    // How many of `wanted` may have been matched so far.
    let mut counts = BTreeSet::from([0]);
    for operand in job.own_operands().into_iter().take(MAX_OPERANDS) {
        let further = counts
            .iter()
            .filter(|&&count| wanted.get(count).is_some_and(|next| fits(next, operand)))
            .map(|count| count + 1);
        let staying = counts.iter().copied().filter(|&count| count == wanted.len() || may_be_value(operand));
        counts = further.chain(staying).collect();
    }
    counts.contains(&wanted.len())
}

/// The words by which the triggers that may match `job` are found.
pub fn key_words(job: &Job) -> impl Iterator<Item = &str> {
    [ANY, job.name()]
        .into_iter()
        .chain(job.prefix.iter().map(String::as_str).take(8))
        .chain(job.own_operands().into_iter().take(MAX_OPERANDS))
}
