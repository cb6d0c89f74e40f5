//! How a command that failed was put right, in a form that can be tried on another command.

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};

use super::diagnostic::Diagnostic;
use super::slip::WILDCARDS;
use crate::rules::{BYPASSES, SHELL};
use crate::shell::{Job, Link, is_assignment, is_cosmetic, is_flag, shell_word, unquoted};
use crate::support::text::glob;

/// The word that a change adds which only starts the command without waiting for it.
pub const IN_BACKGROUND: &str = "&";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommandChange {
    /// The line that passed.
    pub to: String,
    /// Only the words that bear on the failure. A `cd` with its folder is one word.
    pub removed: Vec<String>,
    pub added: Vec<String>,
    /// Where it passed, if that was another folder; as [`super::Step::folder_of`] names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
}

/// Words that stood together, and those that took their place.
#[derive(Debug)]
pub struct Swap<'a> {
    pub old: &'a [&'a str],
    pub new: &'a [&'a str],
}

pub fn swaps<'a>(old: &'a [&'a str], new: &'a [&'a str]) -> Vec<Swap<'a>> {
    let steps = similar::capture_diff_slices(Algorithm::Myers, old, new);
    let differing = steps.iter().filter(|step| step.tag() != DiffTag::Equal);
    differing.map(|step| Swap { old: &old[step.old_range()], new: &new[step.new_range()] }).collect()
}

/// The words of a command that can matter to whether it works.
pub fn working_words(job: &Job) -> Vec<&str> {
    job.prefix
        .iter()
        .chain(&job.words)
        .map(String::as_str)
        .filter(|word| job.only_looks() || *word == "--" && !job.is_task() || !is_cosmetic(word))
        .collect()
}

/// The items of a list such as `url,title`, or else the word.
pub fn items(word: &str) -> impl Iterator<Item = &str> {
    word.split(move |c| c == ',' && !is_flag(word) && !word.contains(['"', '\''])).take(32)
}

/// A path that `error` says nothing against.
pub fn is_sound_input(word: &str, error: &Diagnostic) -> bool {
    !is_flag(word) && word.contains(['/', '.']) && !error.blames(word)
}

pub fn is_requoted(old: &str, new: &str) -> bool {
    let bare = |word: &str| word.replace(['"', '\'', '\\'], "");
    old != new && bare(old) == bare(new)
}

impl CommandChange {
    fn words(words: &[String]) -> Vec<&str> {
        words.iter().map(String::as_str).filter(|word| !word.starts_with("cd ")).collect()
    }

    /// It runs the same words from another folder.
    pub fn only_moves(&self) -> bool {
        Self::words(&self.removed).is_empty()
            && Self::words(&self.added).is_empty()
            && (self.folder.is_some() || !self.removed.is_empty() || !self.added.is_empty())
    }

    /// It moves, or names the same path from another folder.
    pub fn mends_a_path(&self) -> bool {
        let ends_with = |long: &str, short: &str| unquoted(long).ends_with(&format!("/{}", unquoted(short)));
        let is_same_path = |old: &String| self.added.iter().any(|new| ends_with(old, new) || ends_with(new, old));
        self.only_moves()
            || self.removed.iter().any(is_same_path)
            || self.added.iter().any(|word| SHELL.folder_flags.has(word))
    }

    /// It can be said in a few words. A longer one is another command more than a change.
    pub fn is_brief(&self) -> bool {
        let words = || self.removed.iter().chain(&self.added);
        self.only_quotes()
            || self.only_moves()
            || words().count() <= 4 && words().flat_map(|word| items(word)).all(|item| item.len() <= 48)
    }

    pub fn only_quotes(&self) -> bool {
        !self.removed.is_empty() && self.removed.iter().all(|old| self.added.iter().any(|new| is_requoted(old, new)))
    }

    /// `web1` became `web2`, which is another thing and no other spelling, though `error` had nothing against the first.
    pub fn renumbers(&self, failed: &Job, error: &Diagnostic) -> bool {
        let letters = |word: &str| word.replace(|c: char| c.is_ascii_digit(), "");
        let is_operand =
            |word: &&String| failed.operands().contains(&unquoted(word)) && word.contains(char::is_alphabetic);
        let mut operands = self.removed.iter().filter(is_operand).filter(|word| !error.blames(word));
        operands.any(|old| self.added.iter().any(|new| letters(new) == letters(old)))
    }

    /// The words, and items of lists, that `error` named and that this change took away.
    pub fn blamed<'a>(&'a self, error: &'a Diagnostic) -> impl Iterator<Item = &'a str> {
        let is_gone = |item: &&str| !self.added.iter().flat_map(|word| items(word)).any(|new| new == *item);
        Self::words(&self.removed).into_iter().flat_map(items).filter(is_gone).filter(|item| error.blames(item))
    }

    /// It keeps the name that `error` blamed and writes more around it, as it would for another name.
    pub fn completes_a_name(&self, error: &Diagnostic) -> bool {
        let parts = |word: &str| Vec::from_iter(word.split(|c: char| !c.is_alphanumeric()).map(str::to_owned));
        let is_completed = |old: &str| {
            !is_flag(old) && self.added.iter().any(|new| parts(old).iter().all(|part| parts(new).contains(part)))
        };
        self.blamed(error).next().is_some_and(is_completed)
    }

    /// Whether `job` lacks what this change adds, and has the flag that it took away.
    pub fn applies_to(&self, job: &Job, error: &Diagnostic) -> bool {
        let own: Vec<&str> = job.prefix.iter().chain(&job.words).flat_map(|word| items(word)).collect();
        let stem = |word: &str| word.split('=').next().unwrap_or(word).to_owned();
        let has_like = |word: &str| own.iter().any(|own| stem(own) == stem(word));
        let has = |word: &str| own.contains(&word) || is_assignment(word) && has_like(word);
        let (mut flags, added) = (Self::words(&self.removed), Self::words(&self.added));
        let blames_one = flags.iter().any(|word| is_flag(word) && error.blames(word));
        flags.retain(|word| is_flag(word) && (added.is_empty() && !blames_one || error.blames(word)));
        (flags.is_empty()
            || flags.into_iter().any(has_like)
            || own.iter().any(|word| is_flag(word) && error.blames(word)))
            && (added.is_empty() || !added.into_iter().all(has))
    }

    /// Whether `job` has the program that this change replaced in `failed`; or if it changed arguments, the same tool.
    pub fn fits_the_start_of(&self, job: &Job, failed: &Job) -> bool {
        match failed.start().filter(|program| self.removed.iter().any(|word| word == program)) {
            Some(program) => job.start() == Some(program),
            None => job.is_same_tool(failed) || !self.removed.iter().any(|word| failed.words.contains(word)),
        }
    }

    /// Whether `job` is the very form that failed, and not only like it.
    pub fn is_needed_by(&self, job: &Job) -> bool {
        let cd = job.dir.as_ref().map(|dir| format!("cd {dir}"));
        let background = (job.link == Link::Background).then(|| IN_BACKGROUND.to_owned());
        let has =
            |word: &String| job.prefix.iter().chain(&job.words).chain(&cd).chain(&background).any(|own| own == word);
        !(self.removed.is_empty() && self.added.is_empty())
            && self.removed.iter().all(has)
            && !self.added.iter().any(has)
    }

    /// `job` with this change made to it. `None` where the change has no sure place in it.
    pub fn apply(&self, job: &Job, error: &Diagnostic) -> Option<String> {
        let mut words: Vec<String> = job.prefix.iter().chain(&job.words).cloned().collect();
        let (removed, added) = (Self::words(&self.removed), Self::words(&self.added));
        if added == [IN_BACKGROUND] {
            return None;
        }
        if self.only_quotes() {
            let needs_quotes = |word: &&mut String| !word.contains(['"', '\'', '$']) && word.contains(WILDCARDS);
            words.iter().any(|word| error.blames(word)).then_some(())?;
            words.iter_mut().filter(needs_quotes).for_each(|word| *word = shell_word(&word.replace('\\', "")));
            return Some(words.join(" "));
        }
        if let ([list], Some(item)) = (&removed[..], self.blamed(error).next())
            && *list != item
        {
            let own = words.iter_mut().find(|word| word.contains(',') && items(word).any(|own| own == item))?;
            let (old, new) = (Vec::from_iter(items(list)), Vec::from_iter(added.iter().flat_map(|word| items(word))));
            let in_its_place = old.iter().zip(&new).find(|(old, _)| **old == item).map(|(_, new)| *new);
            let in_its_place = in_its_place.filter(|word| old.len() == new.len() && items(own).all(|own| own != *word));
            let mended = items(own).filter_map(|own| if own == item { in_its_place } else { Some(own) });
            *own = mended.collect::<Vec<_>>().join(",");
            return Some(words.join(" "));
        }
        let (before, after) =
            self.to.split_once(&added.join(" ")).filter(|_| !removed.is_empty() || !added.is_empty())?;
        let is_path = |program: Option<&str>| program.is_some_and(|program| program.contains('/'));
        let start = match before.split_whitespace().next_back() {
            _ if !removed.is_empty() => words.windows(removed.len()).position(|own| own == removed)?,
            // A launcher looks for the program, which a path leaves no room for.
            _ if !is_flag(added[0])
                && !is_assignment(added[0])
                && is_path(job.start())
                && !is_path(after.split_whitespace().next()) =>
            {
                return None;
            }
            None | Some("&&" | "|") => 0,
            // Another operand beside the present ones would be other work.
            Some(_) if !is_flag(added[0]) => return None,
            // Another program has other flags.
            Some(_) if !before.contains(job.name()) => return None,
            Some(previous) => words.iter().position(|word| word == previous).map_or(words.len(), |at| at + 1),
        };
        let leaves_bare_flag =
            added.is_empty() && !is_flag(removed[0]) && words[..start].last().is_some_and(|word| is_flag(word));
        let replaces_a_module =
            !removed.is_empty() && start == job.prefix.len() && job.prefix.last().is_some_and(|word| word == "-m");
        let brings_an_operand =
            start > 0 && removed.iter().all(|word| is_flag(word)) && added.first().is_some_and(|word| !is_flag(word));
        let drops_input = start > 0 && removed.iter().any(|word| is_sound_input(word, error));
        let is_sound_operand = |word: &&str| !is_flag(word) && !is_assignment(word) && !error.blames(word);
        let swaps_an_operand = start > job.prefix.len() && !removed.is_empty() && removed.iter().all(is_sound_operand);
        (!swaps_an_operand && !leaves_bare_flag && !replaces_a_module && !brings_an_operand && !drops_input)
            .then_some(())?;
        words.splice(start..start + removed.len(), added.into_iter().map(Into::into));
        Some(words.join(" "))
    }

    pub(super) fn drops_strictness(&self) -> bool {
        let is_strict = |word: &String| BYPASSES.strict.iter().any(|pattern| glob(pattern, word));
        self.removed.iter().any(is_strict) && !self.added.iter().any(is_strict)
    }
}
