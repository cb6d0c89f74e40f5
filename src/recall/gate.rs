//! Whether a past lesson is about this failure. A lint rule or a wrong flag carries over to other files and
//! arguments; a missing name or a wrong value does not.

use std::collections::BTreeSet;

use super::verdict::{Reason, Verdict};
use crate::model::{Diagnostic, Episode, Fingerprint, Fix, FixKind};
use crate::rules::{Cause, Effect, Intent, OUTPUT, Rules};
use crate::shell::{Job, is_flag, stages};
use crate::support::terms::{Embedder, Trigrams, overlap, words};
use crate::support::text::{extension, holds_any};

/// A wording shorter than this could be about anything.
const MIN_WORDS: usize = 4;

/// A diagnostic with the command that printed it.
pub struct Sighting<'a> {
    pub diagnostic: &'a Diagnostic,
    pub print: &'a Fingerprint,
    pub job: &'a Job,
}

pub fn judge(now: &Sighting, then: &Sighting, episode: &Episode, rules: &Rules) -> Verdict {
    let is_exact = now.print.exact() == then.print.exact();
    if codes(&now.diagnostic.text) != codes(&then.diagnostic.text) {
        return Verdict::Rejected(Reason("the status or the port differs"));
    }
    let Some(fix) = &episode.fix else {
        let is_known_dead_end =
            is_exact && episode.tried.iter().any(|attempt| attempt.sessions.len() >= 2) && says_enough(now, then);
        return if is_known_dead_end {
            Verdict::Match(0.8, Reason("the same failure, with attempts that keep failing"))
        } else {
            Verdict::Rejected(Reason("it has no confirmed fix"))
        };
    };
    let verdict = if is_exact { exact(now, then, fix, episode) } else { near(now, then, fix, episode, rules) };
    let Verdict::Match(strength, reason) = verdict else { return verdict };
    match &fix.command {
        _ if episode.is_discredited() => Verdict::Rejected(Reason("it was followed twice in vain")),
        Some(change) if !change.applies_to(now.job) => {
            Verdict::Rejected(Reason("its change does not apply to this command"))
        }
        None if fix.kind() == FixKind::Retry && (!is_exact || now.job.name() != then.job.name()) => {
            Verdict::Rejected(Reason("a retry helped only that very failure"))
        }
        // A fix that was never seen to pass, or whose lines are unknown, is less of an answer.
        _ if fix.partial || fix.kind() == FixKind::Edit && fix.texts().next().is_none() => {
            Verdict::Match(strength * 0.85, reason)
        }
        _ => verdict,
    }
}

fn exact(now: &Sighting, then: &Sighting, fix: &Fix, episode: &Episode) -> Verdict {
    let same_place = now.diagnostic.test == then.diagnostic.test && now.diagnostic.file == then.diagnostic.file;
    let same_numbers = now.print.numbers == then.print.numbers;
    let mends_code = fix.kind() == FixKind::Edit;
    match now.diagnostic.cause {
        Cause::Timeout if now.job.key() != then.job.key() => return Verdict::Rejected(Reason("another command hung")),
        Cause::Timeout => {}
        Cause::Vague if now.job.key() != then.job.key() || now.job.effect != Effect::Check => {
            return Verdict::Rejected(Reason("the message does not say what went wrong"));
        }
        Cause::Assertion
            if !(same_place && same_numbers)
                && episode.sessions.len() < 2
                && (mends_code || now.job.key() != then.job.key()) =>
        {
            return Verdict::Rejected(Reason("another assertion failed"));
        }
        Cause::Syntax if fix.command.is_none() && (now.diagnostic.source != then.diagnostic.source || !same_place) => {
            return Verdict::Rejected(Reason("a syntax error elsewhere has another fix"));
        }
        Cause::Name | Cause::Invocation
            if !same_numbers && now.diagnostic.file.is_none() && now.print.names.is_empty() =>
        {
            return Verdict::Rejected(Reason("the code in the message differs"));
        }
        Cause::Name
            if mends_code
                && now.print.names.is_empty()
                && now.diagnostic.file != then.diagnostic.file
                && now.print.words.len() <= MIN_WORDS =>
        {
            return Verdict::Rejected(Reason("the message names nothing, and is about another file"));
        }
        _ if !says_enough(now, then) => {
            return Verdict::Rejected(Reason("the message is too general, and the command differs"));
        }
        _ => {}
    }
    // `404` says nothing of what was asked for, so a corrected address fits only a request like it.
    let only_operands = fix.command.as_ref().is_some_and(|change| {
        !change.removed.is_empty()
            && change.removed.iter().all(|word| !is_flag(word) && then.job.words[1..].contains(word))
    });
    if only_operands && now.print.names.is_empty() && now.diagnostic.file.is_none() && now.job.likeness(then.job) < 0.6
    {
        return Verdict::Rejected(Reason("the same message, about another request"));
    }
    if same_numbers {
        Verdict::Match(1.0, Reason("the same failure"))
    } else {
        Verdict::Match(0.9, Reason("the same failure, with other numbers"))
    }
}

/// HTTP statuses, and the fixed port of a service that refused: unlike other numbers, these tell failures apart.
fn codes(message: &str) -> BTreeSet<u16> {
    let lower = message.to_lowercase();
    let number = |text: &str| words(text).next()?.parse::<u16>().ok();
    let after = |label: &'static String| lower.split(label.as_str()).skip(1).filter_map(number);
    let statuses = OUTPUT.before_status.iter().flat_map(after).filter(|code| (400..600).contains(code));
    let ports = OUTPUT.before_port.iter().flat_map(after);
    statuses.chain(ports.filter(|port| *port < 32768 && lower.contains("refused"))).collect()
}

fn says_enough(now: &Sighting, then: &Sighting) -> bool {
    let same_job = now.job.key() == then.job.key() && now.diagnostic.file == then.diagnostic.file;
    now.print.words.len() + 2 * now.print.names.len() >= 3 || same_job
}

fn near(now: &Sighting, then: &Sighting, fix: &Fix, episode: &Episode, rules: &Rules) -> Verdict {
    let wording = overlap(&now.print.words, &then.print.words);
    if now.print.rule.is_some()
        && now.print.rule == then.print.rule
        && (now.diagnostic.cause, then.diagnostic.cause) == (Cause::Lint, Cause::Lint)
    {
        return if wording >= 0.4 || fix.kind() == FixKind::Setup {
            Verdict::Match(0.5 + 0.3 * wording, Reason("the same lint rule"))
        } else {
            Verdict::Rejected(Reason("another finding of the same linter"))
        };
    }
    if wording < 1.0 && (wording < 0.7 || Trigrams.similarity(&now.print.wording(), &then.print.wording()) < 0.8) {
        return Verdict::Unrelated;
    }
    let parts = |print: &Fingerprint| {
        print
            .names
            .iter()
            .chain(&print.words)
            .flat_map(|name| words(name))
            .map(str::to_lowercase)
            .collect::<BTreeSet<_>>()
    };
    let (new_parts, old_parts) = (parts(now.print), parts(then.print));
    let brought_in: BTreeSet<String> = fix
        .gist()
        .iter()
        .filter(|word| !word.starts_with('-') || word.starts_with("--"))
        .flat_map(|word| words(word))
        .map(str::to_lowercase)
        .collect();
    let depends_on_name = old_parts.difference(&new_parts).any(|part| part.len() > 2 && brought_in.contains(part));
    // Has this very fix been seen to work under several names?
    let has_carried_over = episode.sessions.len() >= 2
        && episode.diagnostics.iter().filter(|known| known.fingerprint().words == then.print.words).count() >= 2;
    let names = |print: &Fingerprint| print.names.iter().map(String::as_str).collect::<Vec<_>>().join(" ");
    let closeness = wording * (0.55 + 0.35 * Trigrams.similarity(&names(now.print), &names(then.print)).max(0.0));
    let lower = now.diagnostic.text.to_lowercase();
    let same_program = now.job.name() == then.job.name()
        || now.job.prefix.first().is_some_and(|first| then.job.prefix.first() == Some(first));
    match now.diagnostic.cause {
        Cause::Assertion | Cause::Syntax | Cause::Timeout | Cause::Vague => {
            Verdict::Rejected(Reason("it is about another place or value"))
        }
        _ if has_carried_over => {
            Verdict::Match(closeness, Reason("the same kind of failure, whose fix has carried over"))
        }
        _ if !depends_on_name && fits_any_name(now, then, fix, rules) => {
            Verdict::Match(closeness, Reason("the same kind of failure, with a fix that holds for any name"))
        }
        Cause::Name if !depends_on_name && turns_on_shared_name(now, then, fix) => {
            Verdict::Match(closeness * 0.9, Reason("its fix is about the name that both share"))
        }
        Cause::Name => Verdict::Rejected(Reason("it is about another name")),
        Cause::Invocation if !same_program || lower.contains("not found") || now.diagnostic.says_file_is_missing() => {
            Verdict::Rejected(Reason("it is about another program or path"))
        }
        _ if now.print.words.len() < MIN_WORDS => Verdict::Rejected(Reason("the wording is too general")),
        _ if depends_on_name && fix.kind() != FixKind::Edit => {
            Verdict::Rejected(Reason("its fix is about another name"))
        }
        _ => Verdict::Match(closeness * if depends_on_name { 0.7 } else { 1.0 }, Reason("the same kind of failure")),
    }
}

/// The fix mended how or where the command runs, and the missing name was only the first to be noticed.
fn fits_any_name(now: &Sighting, then: &Sighting, fix: &Fix, rules: &Rules) -> bool {
    let lower = now.diagnostic.text.to_lowercase();
    let lacks_package = now.diagnostic.cause == Cause::Name
        && holds_any(&lower, &OUTPUT.packages)
        && !lower.contains("./")
        && !lower.contains("has no");
    let same_work = now.job.name() == then.job.name() && now.job.verbs() == then.job.verbs();
    let Some(change) = &fix.command else {
        let installs = || {
            fix.setup.iter().flat_map(|command| stages(command, rules)).any(|stage| stage.job.intent == Intent::Install)
        };
        let is_out_of_date = same_work && now.diagnostic.file.is_none() && now.print.words.len() >= 2 * MIN_WORDS;
        return fix.kind() == FixKind::Setup && (lacks_package && installs() || is_out_of_date);
    };
    let drops_cd = change.removed.iter().any(|word| word.starts_with("cd "))
        && now.job.dir.as_ref().is_some_and(|dir| now.diagnostic.blames(dir));
    let drops_flag = change
        .removed
        .iter()
        .filter(|word| is_flag(word))
        .any(|flag| now.job.has_flag(flag.split('=').next().unwrap_or(flag)));
    let runs_elsewhere = !change.to.starts_with(then.job.prefix.first().unwrap_or(&then.job.words[0]))
        && (&now.job.prefix, now.job.words.first()) == (&then.job.prefix, then.job.words.first());
    drops_cd
        || lacks_package && runs_elsewhere
        || now.diagnostic.cause == Cause::Name && same_work && (drops_flag || has_same_form(now.job, then.job))
}

/// Of several names in the message, the changed lines are about one that has stayed the same.
fn turns_on_shared_name(now: &Sighting, then: &Sighting, fix: &Fix) -> bool {
    let parts = |print: &'_ Fingerprint| {
        print.names.iter().flat_map(|name| words(name)).map(str::to_owned).collect::<BTreeSet<_>>()
    };
    let (new, old) = (parts(now.print), parts(then.print));
    let is_small = fix.gist().len() <= 6;
    is_small
        && overlap(&new, &old) >= 0.5
        && new
            .intersection(&old)
            .any(|name| name.len() >= 4 && fix.lines('+').any(|line| words(line).any(|word| word == name)))
}

/// The same program and flags, given single files of the same type.
fn has_same_form(a: &Job, b: &Job) -> bool {
    let flags = |job: &Job| job.args().filter(|arg| is_flag(arg)).map(str::to_owned).collect::<BTreeSet<_>>();
    let types = |job: &Job| {
        job.operands()
            .into_iter()
            .filter_map(extension)
            .filter(|end| !end.is_empty())
            .map(str::to_owned)
            .collect::<BTreeSet<_>>()
    };
    a.name() == b.name()
        && a.verbs() == b.verbs()
        && flags(a) == flags(b)
        && !types(a).is_empty()
        && types(a) == types(b)
}
