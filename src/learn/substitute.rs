//! Other ways of doing what failed: the same request put right, or other work done in its place.

use super::rewording::{is_special, requoted};
use crate::model::{Diagnostic, OpenFailure, Step, items};
use crate::rules::{Cause, Effect, Intent, SHELL};
use crate::shell::{Job, is_flag, unquoted};
use crate::support::terms::{Embedder, Trigrams};
use crate::support::text::file_name;

/// The closeness from which other work counts as done in place of a command that could not start, and of any other.
const CLOSE: f32 = 0.3;
const CLOSER: f32 = 0.4;
/// What it adds that the work has the same subject.
const SUBJECT: f32 = 0.5;
/// What each try in between leaves of it.
const FADING: f32 = 0.88;

/// The same command with other spelling, quotes or wrappers, or behind a `cd` that is put right.
pub fn is_another_form(failed: &Job, later: &Job, error: &Diagnostic) -> bool {
    // `docker-compose` became `docker compose`.
    let splits_it =
        later.words.len() > 1 && later.words[..2].join("-") == failed.name() && later.words[2..] == failed.words[1..];
    let quotes_it = requoted(failed, later, error).is_some_and(|(word, _)| is_special(word));
    // Without a wrapper that is there, such as `ssh`, the command runs somewhere else.
    let unwraps_it =
        later.words.len() > 1 && failed.words.ends_with(&later.words) && error.says_is_missing(failed.name());
    let finds_the_folder = failed.dir.as_ref().zip(later.dir.as_ref()).is_some_and(|(old, new)| {
        error.blames(old) && old != new && file_name(old) == file_name(new) && later.name() != "cd"
    });
    error.cause.is_unreadable() && (splits_it || quotes_it)
        || error.is_about_command() && (wraps(later, failed) || finds_the_folder)
        || unwraps_it
}

/// Whether `outer` hands `inner` on, as `nix develop -c just test` does. No list names every such program.
fn wraps(outer: &Job, inner: &Job) -> bool {
    let opening = inner.words.get(..2).unwrap_or_default();
    let may_run_it = outer.effect == Effect::Unknown && !outer.only_asks();
    may_run_it && outer.name() != inner.name() && outer.words.windows(2).skip(1).any(|own| own == opening)
}

/// The closeness of job `at`, if that may have been done in place of `failed`.
pub fn replaces(open: &OpenFailure, failed: &Job, step: &Step, at: usize) -> Option<f32> {
    let (error, later) = (&open.diagnostic, &step.jobs[at]);
    let mut asked = failed.clone();
    asked.words.retain(|word| !is_flag(word) || !error.blames(word));
    let mut written_out = later.clone();
    written_out.words.extend(step.script_lines(at).map(|line| line.text.clone()));
    let kept = shared_subject(&asked, later, error).max(asked.subject_kept_by(&written_out));
    let likeness = if moves_to_a_file(open, failed, later) { 1.0 } else { asked.likeness(later) + SUBJECT * kept };
    let closeness = likeness * FADING.powi(open.tries.saturating_sub(1) as i32);
    let cannot_start = error.cause == Cause::Invocation && !failed.only_looks();
    let is_close = closeness >= if cannot_start { CLOSE } else { CLOSER };

    let has_same_purpose = failed.has_purpose_of(later) || failed.is_same_tool(later);
    // To share only the program with it is not enough.
    let is_aimed = has_same_purpose
        || kept > 0.0
        || likeness >= 0.6
        || failed.prefix.iter().chain(&failed.words).any(|word| error.blames(word));
    // If the next try runs the code as it is, that was not at fault, wherever the error pointed.
    let runs_the_same_code =
        (kept == 1.0 || has_same_purpose && open.tries <= 2) && matches!(error.cause, Cause::Name | Cause::Other);
    let is_avoidable = error.is_about_command() || runs_the_same_code;
    let reached_the_code = step.diagnostics.first().is_some_and(|new| !new.is_about_command());
    let has_started = step.culprit.is_none() || reached_the_code && error.is_about_command();
    let may_serve = serves_alike(failed, later) || error.missing() == Some(later.name());
    let is_apart = has_a_purpose_of_its_own(failed, later, error, kept);
    (is_close && is_aimed && is_avoidable && has_started && may_serve && !is_apart).then_some(closeness)
}

/// A script that has started has one, whatever it is given, and so has each task that the project has named.
fn has_a_purpose_of_its_own(failed: &Job, later: &Job, error: &Diagnostic, shared_subject: f32) -> bool {
    let is_other_script = failed.runs_a_script() && later.runs_a_script() && failed.name() != later.name();
    let is_other_task = failed.is_task() && failed.name() == later.name() && !failed.is_same_tool(later);
    is_other_script && !error.cause.is_early()
        || is_other_task && shared_subject == 0.0 && failed.verbs().first().is_some_and(|task| !error.blames(task))
}

/// From 0 to 1. One job may be about a part of the other's subject. A task is known by its name, and a stand-in for
/// a missing package often has that name in its own.
pub fn shared_subject(failed: &Job, later: &Job, error: &Diagnostic) -> f32 {
    let is_same_task = failed.is_task() && failed.verbs().first().is_some_and(|task| later.has_word(task));
    let is_namesake =
        |name: &str| later.name() == name || error.says_package_is_missing() && later.text().contains(name);
    let asks_again = failed.name() == later.name()
        && failed.args().flat_map(items).any(|item| !is_flag(item) && error.blames(item) && later.mentions(item));
    match !failed.is_same_tool(later) && (is_same_task || asks_again || error.missing().is_some_and(is_namesake)) {
        true => 1.0,
        false => failed.subject_kept_by(later).max(later.subject_kept_by(failed)),
    }
}

/// The shell's quoting mangles an inline script, and leaves one in a file alone.
fn moves_to_a_file(open: &OpenFailure, failed: &Job, later: &Job) -> bool {
    let is_next_try = open.tries == 1 && later.prefix.last() == failed.words.first();
    is_next_try && failed.runs_inline_script() && open.diagnostic.cause == Cause::Syntax
}

/// Whether `later` asks for the same things: with another program or flag, or with an operand that was nearly right.
pub fn corrects(failed: &Job, later: &Job, error: &Diagnostic) -> bool {
    let (old, new) = (failed.own_operands(), later.own_operands());
    let dropped: Vec<&str> =
        old.iter().copied().filter(|operand| !later.words.iter().any(|word| unquoted(word) == *operand)).collect();
    let added: Vec<&str> =
        new.iter().copied().filter(|operand| !failed.words.iter().any(|word| unquoted(word) == *operand)).collect();
    if failed.name() != later.name() {
        let is_blamed = failed.prefix.iter().chain(failed.words.first()).any(|word| error.blames(word));
        let misses_its_input = error.says_file_is_missing() && old.iter().any(|operand| error.blames(operand));
        return is_blamed
            && !misses_its_input
            && dropped.is_empty()
            && failed.words.len() > 1
            && serves_alike(failed, later)
            && failed.likeness(later) >= 0.45;
    }
    let is_line = |word: &str| word.contains(' ') && failed.matches_any(SHELL.carriers);
    let is_mended = |wrong: &&str| {
        added.iter().any(|right| if is_line(wrong) { does_its_work(wrong, right) } else { is_near_miss(wrong, right) })
    };
    let drops_blamed_word = failed.words.iter().chain(&failed.prefix).any(|word| {
        (is_flag(word) || !failed.words.contains(word))
            && error.blames(word)
            && !later.words.contains(word)
            && !later.prefix.contains(word)
    });
    // `typecheck` is spelled much like `check`, and does something else.
    let letters = |verb: &str| verb.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let is_respelt = |verb: &&str| error.blames(verb) && added.iter().any(|new| letters(new) == letters(verb));
    let keeps_purpose = failed.is_same_tool(later) || failed.verbs().iter().any(is_respelt);
    // The operands of an unknown program may be its sub-commands.
    let may_be_other_work = failed.effect == Effect::Unknown && !added.is_empty() && !dropped.is_empty();
    keeps_purpose && (drops_blamed_word && !may_be_other_work || dropped.iter().all(is_mended))
}

/// Of two lines that ran elsewhere: what the first was for, which is its last command, is in the second.
fn does_its_work(wrong: &str, right: &str) -> bool {
    let last = wrong.rsplit(';').next().and_then(|part| part.rsplit("&& ").next()).unwrap_or(wrong);
    right.contains(&last.split_whitespace().take(2).collect::<Vec<_>>().join(" "))
}

/// Another spelling of the same thing, and not another thing: another number is always another thing.
fn is_near_miss(wrong: &str, right: &str) -> bool {
    let renames = |names: &[&str], old: &str| names.iter().any(|new| wrong.replace(old, new) == right);
    let [old, new] = [wrong, right].map(|word| if word.contains(' ') { word } else { file_name(word) });
    let is_alike = Trigrams.similarity(old, new) >= 0.6 && wrong.parse::<u64>().is_err();
    is_alike || SHELL.mixups.iter().any(|names| names.iter().any(|old| renames(names, old)))
}

/// Installing, deleting or linting a thing is no way to run it.
fn serves_alike(failed: &Job, later: &Job) -> bool {
    let could_be_anything = |job: &Job| job.effect == Effect::Unknown || job.intent == Intent::Request;
    failed.intent == later.intent
        || could_be_anything(later)
        || failed.effect == Effect::Check
            && failed.verbs().first().is_some_and(|verb| later.args().any(|arg| arg == *verb))
        || could_be_anything(failed) && later.intent == Intent::Test
        || failed.only_looks() && later.only_looks()
}
