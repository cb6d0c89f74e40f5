//! Which job of a line failed: the one that the output names, or else the likeliest to have printed it.

use super::scan::Scan;
use crate::model::Diagnostic;
use crate::rules::{Cause, Effect, Intent};
use crate::shell::Stage;
use crate::support::terms::words;

/// What speaks against a job. An earlier field outweighs all later ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Suspicion {
    /// One for its program and one for an argument, if the message names them.
    named: u8,
    /// A failed `cd` is charged to the work that it was for.
    has_lost_its_folder: bool,
    /// A short word may only be a part of the long one that is meant.
    longest_blamed: Option<usize>,
    is_work: bool,
    /// The summary names its task.
    is_in_summary: bool,
    /// It finds failures of this kind.
    fits: u8,
    kind: Kind,
    is_no_filter: bool,
    order: usize,
}

/// From the least likely to fail to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Quiet,
    Look,
    Work,
    Check,
}

pub fn find(stages: &[Stage], scan: &Scan, best: Option<&Diagnostic>) -> usize {
    (0..stages.len()).max_by_key(|&at| suspicion(stages, at, scan, best)).unwrap_or(0)
}

fn suspicion(stages: &[Stage], at: usize, scan: &Scan, best: Option<&Diagnostic>) -> Suspicion {
    let (stage, job) = (&stages[at], &stages[at].job);
    let blames = |word: &str| best.is_some_and(|best| best.blames(word));
    let is_invocation = best.is_some_and(|best| best.cause.is_unreadable() && best.file.is_none());
    let is_about_command = is_invocation || best.is_some_and(|best| best.is_about_command() && best.file.is_none());
    let is_finding = best.is_some_and(|best| best.cause == Cause::Lint);
    let speaker = best.and_then(|best| best.text.split([':', ' ']).next());
    let is_program_named = speaker.is_some_and(|speaker| speaker.eq_ignore_ascii_case(job.name()))
        || is_invocation && job.prefix.iter().chain(job.words.first()).any(|word| blames(word));
    let longest_blamed = job.args().take(24).filter(|arg| is_about_command && blames(arg)).map(str::len).max();
    let named = if job.name() == "cd" { 0 } else { u8::from(is_program_named) + u8::from(longest_blamed.is_some()) };
    let kind = kind_of(stage, job.intent == Intent::Test && is_finding && !scan.has_failed_test);
    let has_lost_its_folder = is_invocation && kind >= Kind::Work && job.dir.as_deref().is_some_and(blames);
    let is_in_summary = |verb: &&str| {
        let summary = || scan.failed.iter().rev().take(3).flat_map(|&line| words(scan.lines[line]));
        words(verb).all(|word| summary().any(|own| own == word))
    };
    // What cannot even start fails at its first use, and a look that had passed would have shown something first.
    let opens_the_output = scan.findings.first().map_or(scan.lines.len() == 1, |finding| finding.line == 0);
    let is_first_likelier = named > 0 || has_lost_its_folder || kind == Kind::Look && opens_the_output;
    Suspicion {
        named,
        has_lost_its_folder,
        longest_blamed: longest_blamed.filter(|_| named > 0),
        is_work: !stage.piped && kind >= Kind::Work,
        is_in_summary: job.verbs().first().is_some_and(is_in_summary),
        fits: u8::from(job.intent == Intent::Test && scan.has_failed_test || job.intent == Intent::Lint && is_finding)
            + u8::from(job.checks_layout() && best.is_some_and(Diagnostic::is_about_format)),
        kind: if named > 0 { Kind::Quiet } else { kind },
        is_no_filter: !stage.piped,
        order: if is_first_likelier { stages.len() - at } else { at },
    }
}

fn kind_of(stage: &Stage, finds_other_failures: bool) -> Kind {
    match stage.job.effect {
        _ if stage.job.is_quiet() => Kind::Quiet,
        Effect::Look | Effect::Probe => Kind::Look,
        Effect::Check | Effect::Unknown if !finds_other_failures && !stage.command.discards => Kind::Check,
        _ => Kind::Work,
    }
}
