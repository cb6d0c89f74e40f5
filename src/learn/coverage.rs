//! Whether a later run would have met a failure again, though it is limited to other files or tests.

use crate::model::{Diagnostic, items, working_words};
use crate::rules::{Cause, Effect, Intent, SHELL};
use crate::shell::{Job, is_assignment, is_cosmetic, is_flag};
use crate::support::text::file_name;

/// For a check, whether `later` would meet the failure again. For `cat` or `git add`, other operands are other work.
pub fn covers(failed: &Job, later: &Job, error: &Diagnostic) -> bool {
    let (old, new) = (failed.targets(), later.targets());
    if later.effect != Effect::Check {
        return failed.own_operands().iter().all(|operand| later.own_operands().contains(operand));
    }
    let leaves_out =
        |arg: &str| arg.starts_with("not ") || SHELL.excluders.iter().any(|flag| arg.split('=').next() == Some(flag));
    let picks_the_test = !later.args().any(leaves_out) && new.iter().any(|target| names_test(target, error));
    let only_adds_paths = !old.is_empty() && old.iter().all(|target| new.contains(target));
    let is_reached = |target: &&str| reaches(target, failed, error);
    error.precedes_the_tests() && error.cause.is_early() && !later.args().any(leaves_out) && new.iter().any(is_reached)
        || (later.narrowing_flags().is_subset(&failed.narrowing_flags()) || picks_the_test)
            && (only_adds_paths || new.iter().all(is_reached))
}

/// Another profile, package or environment may pass while the first still fails. An amount, such as a time limit, picks
/// no other work, and a setting that the error names is there to be changed.
pub fn picks_other_work(failed: &Job, later: &Job, error: &Diagnostic) -> bool {
    if !failed.is_same_tool(later) || failed.only_looks() {
        return false;
    }
    let new = later.settings();
    let is_kept = |name, item| new.iter().any(|own| own.0 == name && items(own.1).any(|own| own == item));
    failed.settings().into_iter().any(|(name, value)| {
        let is_changed = new.iter().any(|own| own.0 == name) && !items(value).all(|item| is_kept(name, item));
        is_changed && !value.starts_with(|c: char| c.is_ascii_digit()) && !error.blames(name) && !error.blames(value)
    })
}

/// A query's flags say what it is to show, unless the error is about them.
pub fn asks_for_something_else(failed: &Job, later: &Job, error: &Diagnostic) -> bool {
    let has_own_flag = |job: &Job, other: &Job| {
        job.args().any(|arg| arg.starts_with("--") && !is_cosmetic(arg) && !other.has_word(arg) && !error.blames(arg))
    };
    let is_query = failed.only_looks() && failed.intent != Intent::Request && failed.is_same_tool(later);
    is_query && error.cause == Cause::Other && has_own_flag(failed, later) && has_own_flag(later, failed)
}

/// An error of no known kind may come from any test, and goes with that test.
pub fn may_avoid_it(failed: &Job, later: &Job, error: &Diagnostic) -> bool {
    error.cause == Cause::Other
        && later.intent == Intent::Test
        && !later.narrowing_flags().is_subset(&failed.narrowing_flags())
}

/// Likewise with other files, unless a new variable or flag speaks for a cure.
pub fn leaves_out_tests(failed: &Job, later: &Job, error: &Diagnostic) -> bool {
    let is_setting = |word: &str| {
        is_assignment(word)
            || is_flag(word)
                && later.args().any(|arg| arg == word)
                && !later.narrowing_flags().contains(word.split('=').next().unwrap_or(word))
    };
    let has_new_setting = working_words(later).into_iter().any(|word| is_setting(word) && !failed.has_word(word));
    let are_tests = failed.intent == Intent::Test && later.intent == Intent::Test;
    are_tests
        && error.cause == Cause::Other
        && !has_new_setting
        && !failed.args().any(|arg| error.blames(arg))
        && !covers(failed, later, error)
}

fn names_test(target: &str, error: &Diagnostic) -> bool {
    let wanted = target
        .split(['|', '(', ')', '^', '$'])
        .filter_map(|name| name.rsplit("::").next())
        .filter(|name| name.len() >= 3);
    error.test.as_ref().is_some_and(|test| wanted.into_iter().any(|name| test.contains(name)))
}

/// Whether a run limited to `target` still meets the failure.
fn reaches(target: &str, failed: &Job, error: &Diagnostic) -> bool {
    let tree =
        |path: &str| path.trim_end_matches("...").trim_start_matches("./").trim_end_matches(['/', '.']).to_owned();
    let folder = tree(target);
    let within = |path: &str| {
        tree(path).strip_prefix(&folder).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.', ':']))
    };
    // Some test runners print only the file's name.
    let holds_file = |file: &String| within(file) || file_name(target) == file;
    folder.is_empty()
        || failed.targets().into_iter().any(within)
        || error.file.as_ref().is_some_and(holds_file)
        || names_test(target, error)
}

/// The same script with other arguments, the same check through another runner, or a check that compiles as well.
pub fn exercises(failed: &Job, later: &Job, error: &Diagnostic) -> bool {
    if failed.effect != Effect::Check || later.effect != Effect::Check {
        return failed.effect == Effect::Unknown && failed.is_same_tool(later) && error.file.is_some();
    }
    let compiles_too =
        error.cause.is_early() && error.file.is_some() && failed.intent != Intent::Lint && later.intent != Intent::Lint;
    let is_other_runner = failed.intent == later.intent && failed.is_task() != later.is_task();
    (compiles_too && failed.name() == later.name() && !failed.is_same_tool(later) || is_other_runner)
        && covers(failed, later, error)
}
