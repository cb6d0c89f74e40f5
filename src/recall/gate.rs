//! Whether a past lesson is about this failure: the messages must be the same, up to names that the fix does not depend
//! on, and the fix must still be one that can be made.

use std::collections::BTreeSet;

use super::verdict::{Reason, Verdict};
use crate::model::{CommandChange, Diagnostic, Episode, Fingerprint, Fix, FixKind};
use crate::rules::{Cause, Effect, OUTPUT};
use crate::shell::{Job, is_flag};
use crate::support::terms::words;

/// The sameness from which two messages tell of one failure.
const SAME: f32 = 0.6;
/// The same, for a fix that nothing in the error pointed at, and that has been seen only once.
const VERY_SAME: f32 = 0.7;

/// A diagnostic with the command that printed it.
pub struct Sighting<'a> {
    pub diagnostic: &'a Diagnostic,
    pub print: &'a Fingerprint,
    pub job: &'a Job,
}

pub fn judge(now: &Sighting, then: &Sighting, episode: &Episode) -> Verdict {
    let is_exact = now.print.exact() == then.print.exact();
    let is_same_work = now.job.key() == then.job.key();
    let is_same_rule =
        now.diagnostic.cause == Cause::Lint && now.print.rule.is_some() && now.print.rule == then.print.rule;
    let change = episode.fix.as_ref().and_then(|fix| fix.command.as_ref());
    let is_blamed_again =
        |word: &str| now.diagnostic.blames(word) && now.job.has_word(word) && now.job.start() != Some(word);
    let blames_the_same_word = [now, then]
        .iter()
        .all(|side| side.diagnostic.cause == Cause::Invocation && !side.diagnostic.says_file_is_missing())
        && change.is_some_and(|change| change.blamed(then.diagnostic).any(is_blamed_again))
        && now.job.is_same_program(then.job);
    let lacks_the_same = now.diagnostic.missing().is_some_and(|name| then.diagnostic.missing() == Some(name))
        && episode.fix.as_ref().is_some_and(|fix| fix.edits.is_empty());
    // `npm ci` brings whatever the project's tasks need.
    let supplies_anything = now.diagnostic.missing().is_some_and(|name| !now.job.has_word(name) && now.job.is_task())
        && now.job.name() == then.job.name()
        && match [now, then].map(|side| side.diagnostic.says_package_is_missing()) {
            [false, false] => true,
            [new, old] => new != old && now.job.is_same_tool(then.job),
        }
        && episode.supplies_anything();
    let sameness = |name_weight| match now.print.sameness(then.print, name_weight) {
        _ if is_exact && (is_same_work || now.print.is_footer() && now.diagnostic.cause == Cause::Invocation) => 1.0,
        sameness if blames_the_same_word || lacks_the_same || supplies_anything => sameness.max(VERY_SAME),
        sameness if is_same_rule && sameness >= 0.3 => sameness.max(SAME),
        sameness => sameness,
    };
    if sameness(0.0) < SAME {
        return Verdict::Unrelated;
    }
    if episode.remark().is_some() && is_exact {
        return Verdict::Match(1.0, Reason("the same failure, with words of the user's"));
    }
    if episode.is_retired() {
        return Verdict::Rejected(Reason("the user has called it wrong"));
    }
    let Some(fix) = &episode.fix else {
        return match is_exact && episode.tried.iter().any(|attempt| attempt.sessions.len() >= 2) {
            true => Verdict::Match(0.8, Reason("the same failure, with attempts that keep failing")),
            false => Verdict::Rejected(Reason("it has no confirmed fix")),
        };
    };
    let (name_weight, reason) = dependence_on_names(now, then, fix);
    let (sameness, is_once) = (sameness(name_weight), episode.sessions.len() < 2);
    let is_same_place = (&now.diagnostic.test, &now.diagnostic.file) == (&then.diagnostic.test, &then.diagnostic.file);
    let (cause, is_edit) = (now.diagnostic.cause, fix.kind() == FixKind::Edit);
    let is_operand = |word: &String| !is_flag(word) && then.job.words.iter().skip(1).any(|own| own == word);
    let mends_only_an_operand = fix.is_proven()
        && fix.command.as_ref().is_some_and(|change| {
            change.removed.iter().any(is_operand)
                && change.removed.iter().chain(&change.added).all(|word| word.contains('/'))
        });
    let objections = [
        (now.diagnostic.is_aside && then.diagnostic.is_aside, "both times, this line only stood beside the cause"),
        (
            cause == Cause::Vague
                && !(is_exact
                    && is_same_work
                    && now.job.effect == Effect::Check
                    && !(is_once && (fix.is_guess || fix.bypass))),
            "the message does not say what went wrong",
        ),
        (cause == Cause::Timeout && !is_same_work, "another command hung"),
        (codes(now.diagnostic) != codes(then.diagnostic), "the status or the port differs"),
        (sameness < SAME, "it is about another name"),
        (
            (cause == Cause::Assertion
                && (is_edit
                    || !now.job.is_same_tool(then.job)
                    || now.print.sameness(then.print, 0.6) < SAME
                    || fix.kind() == FixKind::Retry)
                || is_edit && cause == Cause::Other && !is_exact && now.diagnostic.test.is_some())
                && is_once
                && !(is_exact && is_same_place && now.print.numbers == then.print.numbers),
            "another assertion failed",
        ),
        (
            cause == Cause::Syntax
                && (is_edit || now.diagnostic.file.is_some() && fix.bypass)
                && !(is_exact && is_same_place && now.diagnostic.source == then.diagnostic.source),
            "a syntax error elsewhere has another fix",
        ),
        (
            fix.setup.is_empty() && change.is_some_and(|change| !change.applies_to(now.job, then.diagnostic)),
            "its change does not apply to this command",
        ),
        (
            !is_exact
                && now.job.only_looks()
                && now.job.dir.is_none()
                && now.diagnostic.says_file_is_missing()
                && change.is_some(),
            "it looked for another file",
        ),
        (
            now.diagnostic.text != then.diagnostic.text && is_file_pattern(now, then),
            "this pattern is meant for the shell, and matches no file",
        ),
        (
            fix.kind() == FixKind::Retry && !(is_exact && now.job.name() == then.job.name()),
            "a retry helped only that very failure",
        ),
        (
            fix.is_guess
                && is_once
                && (sameness < VERY_SAME
                    || is_edit
                        && !(is_exact
                            && is_same_place
                            && (cause != Cause::Other || now.diagnostic.is_about_command() && fix.edits.len() == 1))),
            "its fix is a guess, and was seen only once",
        ),
        (
            is_edit
                && is_once
                && cause == Cause::Name
                && !is_exact
                && now.print.words.len() < 8
                && (fix.partial || !shares_a_name(now, fix)),
            "nothing ties its edit to this error",
        ),
        (
            is_edit
                && cause != Cause::Lint
                && now.print.name_parts().is_empty()
                && (now.print.numbers.is_empty() || now.print.numbers != then.print.numbers)
                && (now.print.words.len() <= 4 || cause == Cause::Name)
                && !(is_same_place && (is_same_work || now.diagnostic.file.is_some())),
            "the message names nothing, and is about another file",
        ),
        (
            cause == Cause::Name
                && !is_exact
                && !lacks_the_same
                && change.is_some_and(|change| !change.fits_the_start_of(now.job, then.job)),
            "it is about another name, and another way to start the command",
        ),
        (
            now.print.names.is_empty() && mends_only_an_operand && now.job.likeness(then.job) < 0.6,
            "the same message, about another request",
        ),
        (
            fix.bypass
                && fix.kind() == FixKind::Setup
                && is_once
                && !is_exact
                && now.print.name_parts().is_disjoint(&then.print.name_parts()),
            "it is a bypass, for another name",
        ),
        (episode.is_discredited(), "it was followed twice in vain"),
    ];
    if let Some((_, objection)) = objections.into_iter().find(|(holds, _)| *holds) {
        return Verdict::Rejected(Reason(objection));
    }
    let certainty = if fix.is_proven() { 1.0 } else { 0.85 } * if fix.is_guess && is_once { 0.85 } else { 1.0 };
    // A command can be run as it is, while an edit was made to other code.
    let reach = if fix.command.as_ref().is_some_and(|change| !change.is_brief()) {
        0.75
    } else if !is_edit || !fix.setup.is_empty() {
        1.0
    } else if now.diagnostic.is_about_command() {
        0.7
    } else {
        0.85
    };
    Verdict::Match(sameness * certainty * reach, if is_exact { Reason("the same failure") } else { reason })
}

fn lower_words<'a>(texts: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    texts.into_iter().flat_map(words).map(str::to_lowercase).collect()
}

fn shares_a_name(now: &Sighting, fix: &Fix) -> bool {
    let edited = lower_words(fix.lines('+').chain(fix.lines('-')));
    now.print.name_parts().iter().any(|part| part.len() > 2 && edited.contains(part))
}

/// As `cart` became `cart_tests`, so may another name that the same tool misses.
fn completes_any_name(now: &Sighting, then: &Sighting, fix: &Fix) -> bool {
    now.job.is_same_tool(then.job)
        && now.job.args().any(|arg| now.diagnostic.blames(arg) && !arg.contains('*'))
        && fix.command.as_ref().is_some_and(|change| change.completes_a_name(then.diagnostic))
}

/// `docs/*.md` as an operand. Quotes help where a program reads the pattern itself, or a name only looks like one.
fn is_file_pattern(now: &Sighting, then: &Sighting) -> bool {
    let subject = now.diagnostic.text.rsplit(' ').next().unwrap_or_default();
    let is_for_the_program = then.diagnostic.text.contains('*')
        && now
            .job
            .words
            .windows(2)
            .any(|pair| pair[1] == subject && pair[0].starts_with('-') && !subject.contains('/'));
    now.diagnostic.cause == Cause::Invocation && subject.contains('*') && !is_flag(subject) && !is_for_the_program
}

/// How much of the sameness is lost if all names differ, and why a match holds all the same.
fn dependence_on_names(now: &Sighting, then: &Sighting, fix: &Fix) -> (f32, Reason) {
    let brought_in = lower_words(fix.brought_in().iter().map(String::as_str));
    let (new, old) = (now.print.name_parts(), then.print.name_parts());
    let names_what_differs = old.difference(&new).any(|part| part.len() > 2 && brought_in.contains(part));
    // Only leaving out an argument too many holds for another one.
    let takes_out_what_differs = fix.command.as_ref().is_some_and(|change| {
        let gone = lower_words(change.removed.iter().map(String::as_str));
        let is_path = |word: &str| word.contains(['/', '.']);
        let is_one_too_many = change.removed.len() > change.added.len()
            && now.job.is_same_tool(then.job)
            && (change.removed.iter().any(|word| is_flag(word)) || !change.blamed(then.diagnostic).any(is_path));
        !is_one_too_many && !change.mends_a_path() && old.difference(&new).any(|part| gone.contains(part))
    });
    let lacks_a_file = now.diagnostic.says_file_is_missing();
    let is_about_a_name = now.diagnostic.cause == Cause::Name || lacks_a_file || then.print.words.len() < 4;
    // All programs use the same words for a missing file, and for a missing module of any kind.
    let lacks_another_kind = now.diagnostic.says_package_is_missing() != then.diagnostic.says_package_is_missing()
        || lacks_a_file
            && !now.job.is_same_tool(then.job)
            && !fix.command.as_ref().is_some_and(CommandChange::mends_a_path);
    // Any command may seem to have brought a missing name, since the edit that did is easily overlooked.
    let may_be_luck = fix.kind() == FixKind::Setup
        && (fix.is_guess || fix.bypass)
        && now.diagnostic.cause == Cause::Name
        && !now.diagnostic.says_package_is_missing()
        && now.diagnostic.file != then.diagnostic.file;
    match () {
        _ if now.diagnostic.cause == Cause::Lint => (0.2, Reason("the same lint rule")),
        _ if fix.command.as_ref().is_some_and(CommandChange::only_quotes) => {
            (0.2, Reason("quoting holds for any name"))
        }

        _ if completes_any_name(now, then, fix) => (0.2, Reason("its fix completes any name")),
        _ if takes_out_what_differs => (0.8, Reason("most of the names are the same")),
        _ if fix.instead
            && is_about_a_name
            && !(now.diagnostic.says_package_is_missing() && now.job.is_same_tool(then.job))
            || lacks_another_kind =>
        {
            (0.6, Reason("most of the names are the same"))
        }
        _ if fix.edits.is_empty() && !names_what_differs && !may_be_luck => (0.2, Reason("its fix holds for any name")),
        _ if is_about_a_name => (0.6, Reason("most of the names are the same")),
        _ => (if fix.kind() == FixKind::Edit { 0.38 } else { 0.3 }, Reason("the same long message, about other names")),
    }
}

/// HTTP statuses, and the fixed port of a service that refused: unlike other numbers, these tell failures apart.
pub fn codes(error: &Diagnostic) -> BTreeSet<u16> {
    let lower = error.text.to_lowercase();
    let number = |text: &str| words(text).next()?.parse::<u16>().ok();
    let after = |label: &'static String| lower.split(label.as_str()).skip(1).filter_map(number);
    let statuses = OUTPUT.before_status.iter().flat_map(after).filter(|code| (400..600).contains(code));
    let ports = OUTPUT.before_port.iter().flat_map(after);
    statuses.chain(ports.filter(|port| *port < 32768 && lower.contains("refused"))).collect()
}
