//! Whether a past lesson is about this failure: the two must be alike, and no objection may hold.

use std::collections::BTreeSet;

use super::pair::{Pair, SAME, VERY_SAME};
use super::verdict::Verdict;
use crate::model::{CommandChange, Diagnostic, Fix, FixKind, Reason};
use crate::rules::{Cause, Effect, OUTPUT};
use crate::shell::is_flag;
use crate::support::terms::words;
use crate::support::text::same_file;

/// A pair whose episode has a fix.
struct Case<'a> {
    pair: &'a Pair<'a>,
    fix: &'a Fix,
    sameness: f32,
    cause: Cause,
    is_edit: bool,
    /// Only one session has seen it work.
    is_once: bool,
}

type Objection = (fn(&Case) -> bool, &'static str);

/// The first that holds is what `explain` prints.
const OBJECTIONS: [Objection; 17] = [
    (is_aside_both_times, "both times, this line only stood beside the cause"),
    (is_vague, "the message does not say what went wrong"),
    (|case| case.cause == Cause::Timeout && !case.pair.is_same_work(), "another command hung"),
    (|case| codes(case.pair.now.diagnostic) != codes(case.pair.then.diagnostic), OTHER_CODE.0),
    (|case| case.sameness < SAME, "it is about another name"),
    (is_another_assertion, "another assertion failed"),
    (is_syntax_elsewhere, "a syntax error elsewhere has another fix"),
    (does_not_apply, "its change does not apply to this command"),
    (looks_for_another_file, "it looked for another file"),
    (is_file_pattern, "this pattern is meant for the shell, and matches no file"),
    (is_retry_of_another, "a retry helped only that very failure"),
    (is_lone_guess, "its fix is a guess, and was seen only once"),
    (got_further_at_another_name, "its fix only got further, at another name"),
    (names_nothing, "the message names nothing, and is about another file"),
    (starts_another_way, "it is about another name, and another way to start the command"),
    (is_another_request, "the same message, about another request"),
    (is_bypass_for_another_name, "it is a bypass, for another name"),
];

pub const OTHER_CODE: Reason = Reason("the status or the port differs");
pub const IN_VAIN: Reason = Reason("it was followed twice in vain");

pub fn judge(pair: &Pair) -> Verdict {
    let Pair { now, episode, is_exact, .. } = *pair;
    if pair.sameness(0.0) < SAME {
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
    let (name_weight, reason) = pair.dependence_on_names(fix);
    let (is_edit, is_once) = (fix.kind() == FixKind::Edit, episode.sessions.len() < 2);
    let case = Case { pair, fix, sameness: pair.sameness(name_weight), cause: now.diagnostic.cause, is_edit, is_once };
    if let Some((_, objection)) = OBJECTIONS.iter().find(|(holds, _)| holds(&case)) {
        return Verdict::Rejected(Reason(objection));
    }
    let certainty = if fix.is_proven() { 1.0 } else { 0.85 } * if fix.is_guess && is_once { 0.85 } else { 1.0 };
    // A command can be run as it is, while an edit was made to other code.
    let reach = match () {
        _ if pair.change().is_some_and(|change| !change.is_brief()) => 0.75,
        _ if !is_edit || !fix.setup.is_empty() => 1.0,
        _ if now.diagnostic.is_about_command() => 0.7,
        _ => 0.85,
    };
    Verdict::Match(
        case.sameness * certainty * reach,
        if is_exact { Reason("the same failure") } else { pair.bridge().unwrap_or(reason) },
    )
    .unless(|| episode.is_discredited(), IN_VAIN)
}

fn is_aside_both_times(Case { pair, .. }: &Case) -> bool {
    pair.now.diagnostic.is_aside && pair.then.diagnostic.is_aside
}

fn is_vague(&Case { pair, fix, cause, is_once, .. }: &Case) -> bool {
    let is_same_check = pair.is_exact && pair.is_same_work() && pair.now.job.effect == Effect::Check;
    let is_same_sentence = pair.is_exact
        && pair.is_same_tool()
        && fix.edits.is_empty()
        && !pair.now.print.is_footer()
        && pair.now.print.words.len() >= 6;
    // A count of errors stands for any of them, and so does not show that a tool has mended this one.
    let is_any_error = pair.now.print.is_footer() && !fix.is_proven();
    cause == Cause::Vague
        && !pair.needs_the_same_formatter()
        && (!is_same_check && !is_same_sentence || is_any_error || is_once && (fix.is_guess || fix.bypass))
}

/// Only a set-up or a flag can cure tests other than the one that it was seen to.
fn is_another_assertion(&Case { pair, fix, cause, is_edit, is_once, .. }: &Case) -> bool {
    let Pair { now, then, is_exact, .. } = *pair;
    let may_carry_over = || {
        !is_edit && fix.kind() != FixKind::Retry && pair.is_same_tool() && now.print.sameness(then.print, 0.6) >= SAME
    };
    let is_about_one_test = match cause {
        Cause::Assertion => !may_carry_over(),
        Cause::Other => is_edit && !is_exact && now.diagnostic.test.is_some(),
        _ => false,
    };
    is_about_one_test && is_once && !(is_exact && pair.is_same_place() && now.print.numbers == then.print.numbers)
}

fn is_syntax_elsewhere(&Case { pair, fix, cause, is_edit, .. }: &Case) -> bool {
    let (now, then) = (pair.now.diagnostic, pair.then.diagnostic);
    let is_same_line = pair.is_exact && pair.is_same_place() && now.source == then.source;
    cause == Cause::Syntax && (is_edit || fix.bypass && now.file.is_some()) && !is_same_line
}

fn does_not_apply(Case { pair, fix, .. }: &Case) -> bool {
    fix.setup.is_empty()
        && pair.now.job.text() != pair.then.job.text()
        && pair.change().is_some_and(|change| !change.applies_to(pair.now.job, pair.then.diagnostic))
}

/// If the disk has it in another folder, [`super::whereabouts`] overrules this.
fn looks_for_another_file(Case { pair, .. }: &Case) -> bool {
    let is_plain_look = pair.now.job.only_looks() && pair.now.job.dir.is_none();
    let starts_elsewhere =
        |old: &String| old.find('/').is_some_and(|end| !pair.now.diagnostic.text.contains(&old[..=end]));
    let is_about_a_path = |change: &CommandChange| {
        is_plain_look || change.mends_a_path() && !change.only_moves() && change.removed.iter().any(starts_elsewhere)
    };
    !pair.is_exact && pair.change().is_some_and(is_about_a_path) && pair.now.diagnostic.says_file_is_missing()
}

/// `docs/*.md` as an operand. Quotes help where a program reads the pattern itself, or a name only looks like one.
fn is_file_pattern(&Case { pair: Pair { now, then, .. }, cause, .. }: &Case) -> bool {
    let subject = now.diagnostic.text.rsplit(' ').next().unwrap_or_default();
    let follows_a_flag = now.job.words.windows(2).any(|pair| pair[1] == subject && pair[0].starts_with('-'));
    let is_for_the_program = then.diagnostic.text.contains('*') && follows_a_flag && !subject.contains('/');
    let is_pattern = cause == Cause::Invocation && subject.contains('*') && !is_flag(subject);
    is_pattern && !is_for_the_program && now.diagnostic.text != then.diagnostic.text
}

fn is_retry_of_another(Case { pair, fix, .. }: &Case) -> bool {
    fix.kind() == FixKind::Retry && !(pair.is_exact && pair.now.job.name() == pair.then.job.name())
}

/// A message of no known kind has many causes in the code, even at one place. What a parser or a linter finds in
/// one file is seldom cured in another.
fn is_lone_guess(&Case { pair, fix, sameness, cause, is_edit, is_once }: &Case) -> bool {
    let has_one_cause = cause != Cause::Other || pair.now.diagnostic.is_about_command() && fix.edits.len() == 1;
    let is_the_very_same = pair.is_exact && pair.is_same_place() && has_one_cause;
    let is_in_its_file = |file: &String| fix.edits.iter().any(|edit| same_file(&edit.file, file));
    let is_beside_the_point =
        pair.then.diagnostic.is_pinpointed() && !pair.then.diagnostic.file.iter().any(is_in_its_file);
    fix.is_guess && is_once && (sameness < VERY_SAME || is_edit && (!is_the_very_same || is_beside_the_point))
}

/// A long message says enough by itself.
fn got_further_at_another_name(&Case { pair, fix, cause, is_once, .. }: &Case) -> bool {
    is_once
        && fix.partial
        && cause == Cause::Name
        && !pair.is_exact
        && !pair.lacks_the_same()
        && pair.now.print.words.len() < 8
}

fn names_nothing(&Case { pair, cause, is_edit, .. }: &Case) -> bool {
    let print = pair.now.print;
    let is_general = cause == Cause::Name || cause != Cause::Lint && print.words.len() <= 4;
    let shares_numbers = !print.numbers.is_empty() && print.numbers == pair.then.print.numbers;
    let is_at_one_place = pair.is_same_place() && pair.is_same_work();
    // `app.testing.Failed: …` is the kind of error.
    let is_heading = |name: &String| pair.now.diagnostic.text.split(": ").next() == Some(name);
    let is_nameless = print.name_parts().is_empty() || print.names.iter().all(is_heading);
    is_edit && is_general && is_nameless && !shares_numbers && !is_at_one_place
}

fn starts_another_way(&Case { pair, cause, .. }: &Case) -> bool {
    let fits = pair.change().is_none_or(|change| change.fits_the_start_of(pair.now.job, pair.then.job));
    cause == Cause::Name && !fits && !pair.is_exact && !pair.lacks_the_same()
}

/// Every wrong path of an API gets the same `Not Found`.
fn is_another_request(Case { pair: Pair { now, then, .. }, fix, .. }: &Case) -> bool {
    let is_operand = |word: &String| !is_flag(word) && then.job.words.iter().skip(1).any(|own| own == word);
    let mends_only_a_path = fix.command.as_ref().is_some_and(|change| {
        change.removed.iter().any(is_operand)
            && change.removed.iter().chain(&change.added).all(|word| word.contains('/'))
    });
    mends_only_a_path && fix.is_proven() && now.print.names.is_empty() && now.job.likeness(then.job) < 0.6
}

fn is_bypass_for_another_name(&Case { pair, fix, is_once, .. }: &Case) -> bool {
    let shares_no_name = || pair.now.print.name_parts().is_disjoint(pair.then.print.name_parts());
    fix.bypass && fix.kind() == FixKind::Setup && is_once && !pair.is_exact && shares_no_name()
}

/// Whether the lines of two failures, taken together, name other statuses or ports.
pub fn have_other_codes<'a>(new: impl Iterator<Item = &'a Diagnostic>, old: &[Diagnostic]) -> bool {
    let (new, old) = (BTreeSet::from_iter(new.flat_map(codes)), BTreeSet::from_iter(old.iter().flat_map(codes)));
    !new.is_empty() && !old.is_empty() && new.is_disjoint(&old)
}

/// HTTP statuses, and the fixed port of a service that refused: unlike other numbers, these tell failures apart.
fn codes(error: &Diagnostic) -> BTreeSet<u16> {
    let lower = error.text.to_lowercase();
    let number = |text: &str| words(text).next()?.parse::<u16>().ok();
    let after = |&label: &&'static str| lower.split(label).skip(1).filter_map(number);
    let statuses = OUTPUT.before_status.iter().flat_map(after).filter(|code| (400..600).contains(code));
    let ports = OUTPUT.before_port.iter().flat_map(after);
    statuses.chain(ports.filter(|port| *port < 32768 && lower.contains("refused"))).collect()
}
