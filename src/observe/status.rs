//! Whether a command really failed. The exit status alone is wrong both ways: `| tail` hides failures, and `grep`
//! exits 1 to say "no match".

use super::scan::{CauseLine, OWN, Reading, SHORT, SURE, Scan};
use crate::model::{Diagnostic, End, Status};
use crate::rules::{Cause, Effect, Intent, OUTPUT, SHELL};
use crate::shell::{Job, Link, Stage, unquoted};
use crate::support::text::holds_any;

/// The weight from which a line of such a message is an error.
pub const LIKELY: i32 = 50;
/// The weight of a line that only has a word of failure in it.
const FAINT: i32 = 40;

fn works(stage: &Stage) -> bool {
    let job = &stage.job;
    !job.only_looks() && !job.is_quiet() && !asks_a_tool(job) && (!stage.piped || job.runs_inline_script())
}

/// `tracker issue view 7` shows data, whichever program it is.
fn asks_a_tool(job: &Job) -> bool {
    job.effect == Effect::Unknown && !job.is_task() && job.operands().iter().take(2).any(|verb| *verb == "view")
}

fn shows_text(stage: &Stage) -> bool {
    !stage.piped && stage.job.only_looks() && !stage.job.matches_any(SHELL.self_contained)
}

/// It looks, but not at a file, so an error in its first line is its own.
fn queries(stage: &Stage) -> bool {
    let Stage { job, piped, .. } = stage;
    !piped
        && (job.only_looks() || asks_a_tool(job))
        && (job.name() != "git" && job.verbs().last().is_some_and(|verb| *verb != "logs")
            || job.intent == Intent::Request
            || job.has_flag("--help"))
}

/// Whether the exit status can be 0 although the stage at `at` failed.
fn is_masked(stages: &[Stage], at: usize) -> bool {
    stages[at..stages.len() - 1].iter().any(|stage| stage.command.link != Link::And)
}

pub fn is_status_lost(stages: &[Stage], end: End) -> bool {
    let only_looks = !stages.iter().any(works);
    end == End::Unknown
        || end == End::Exit(0)
            && (0..stages.len()).any(|at| is_masked(stages, at) && (works(&stages[at]) || only_looks))
}

/// Neither its exit status nor its output says that it passed.
pub fn may_hide_a_failure(stages: &[Stage], end: End, scan: &Scan) -> bool {
    let last = scan.findings.last().map(|finding| finding.line).or(scan.plain.last().copied());
    let is_in_doubt = is_status_lost(stages, end)
        || end == End::Exit(0) && scan.findings.iter().any(|finding| finding.weight >= SURE);
    is_in_doubt
        && stages
            .iter()
            .any(|stage| works(stage) || queries(stage) || !stage.job.verbs().is_empty() && is_message(scan))
        && last.is_some_and(|line| scan.is_unanswered(line))
}

/// Whatever the tool: the output is a message, and that says what is wrong with a word of the command.
pub fn rejects_a_word(stage: &Stage, scan: &Scan, error: &Diagnostic) -> bool {
    let job = &stage.job;
    let opens_with_it = scan.findings.first().is_some_and(|finding| finding.line == 0 && finding.weight >= SURE);
    let is_rejection = matches!(error.cause, Cause::Invocation | Cause::Name);
    (is_message(scan) || opens_with_it)
        && is_rejection
        && scan.passes.is_empty()
        && error.is_about_command()
        && (works(stage) && error.weight >= FAINT || queries(stage) && error.weight >= SURE)
        && job.args().any(|arg| !arg.contains(' ') && error.blames(arg))
}

pub fn needs_scan(stages: &[Stage], end: End) -> bool {
    end != End::Unfinished && !(end == End::Exit(0) && stages.len() == 1 && stages[0].job.effect == Effect::Look)
}

pub fn lines_to_read(stages: &[Stage], end: End) -> Reading {
    match () {
        _ if end != End::Exit(0) || stages.iter().any(works) => Reading::All,
        _ if stages
            .iter()
            .find(|stage| !stage.job.matches_any(SHELL.self_contained) && !stage.job.is_quiet())
            .is_some_and(queries) =>
        {
            Reading::FirstAndComplaints
        }
        _ => Reading::Complaints,
    }
}

pub fn judge(stages: &[Stage], end: End, scan: &Scan) -> Status {
    let Some(last) = stages.last() else { return Status::Unproven };
    match end {
        End::TimedOut => Status::Failed,
        End::Unfinished | End::Exit(130) => Status::Unproven,
        _ if stages.iter().any(|stage| stage.job.name() == "onceburned") => Status::Unproven,
        _ if stages.iter().any(|stage| stage.command.link == Link::Background) && end == End::Exit(0) => {
            Status::Unproven
        }
        End::Exit(code @ (..0 | 1..)) => {
            // In `a && grep b && c`, it may have been the question that ended the line.
            let chain = stages
                .iter()
                .rev()
                .enumerate()
                .take_while(|(back, stage)| *back == 0 || stage.command.link == Link::And);
            let mut chain = chain.map(|(_, stage)| &stage.job);
            let asked = last.job.effect == Effect::Probe
                || chain.clone().all(Job::only_looks) && chain.any(|job| job.effect == Effect::Probe);
            let has = |flag| last.job.args().any(|arg| arg == flag);
            // A complaint is no answer, and a program that cannot give its version does not run.
            let is_no = code < 126
                && !(has("--version") && !scan.findings.is_empty())
                && !stages.iter().any(|stage| (code == 2 || works(stage)) && complains_first(&stage.job, scan));
            let answered = code == 141 || asked && (is_no || has("--help"));
            if !answered || shows_failure(stages, scan, true) { Status::Failed } else { Status::Unproven }
        }
        End::Exit(0) | End::Unknown => {
            let masked = is_status_lost(stages, end);
            let failed = if masked { shows_failure(stages, scan, false) } else { swallowed_failure(stages, scan) };
            let failed = failed
                || stages.iter().any(works) && says_only_an_error(stages, scan, masked)
                || masked && opens_with_an_error(stages, scan)
                || ends_in_an_error(stages, scan);
            match failed {
                true => Status::Failed,
                false if masked && hides_the_end(stages, scan) => Status::Unclear,
                false => Status::Passed,
            }
        }
    }
}

fn complains_first(job: &Job, scan: &Scan) -> bool {
    let is_own = |line: &&str| line.strip_prefix(job.name()).is_some_and(|rest| rest.starts_with(": "));
    scan.lines.first().is_some_and(|line| is_own(line) && !holds_any(line, OUTPUT.absent))
}

fn is_short(scan: &Scan) -> bool {
    scan.lines.iter().filter(|line| !line.is_empty()).count() <= SHORT
}

/// Data, such as JSON, may be few lines too.
fn is_message(scan: &Scan) -> bool {
    is_short(scan) && scan.lines.iter().all(|line| line.len() <= 300)
}

/// For a query. What it was asked to pick out may begin like an error, and is still data.
fn opens_with_an_error(stages: &[Stage], scan: &Scan) -> bool {
    let picks = |stage: &Stage| SHELL.pattern_filters.has(stage.job.name()) || stage.job.has_flag("--json");
    let is_own = || stages.iter().any(|stage| complains_first(&stage.job, scan));
    let opens = |finding: &CauseLine| {
        let is_sure = finding.weight >= LIKELY && finding.file.is_none() && !holds_any(&finding.text, OUTPUT.absent);
        finding.line == 0 && (is_sure || is_own())
    };
    stages.iter().any(queries)
        && !stages.iter().any(picks)
        && is_message(scan)
        && scan.findings.first().is_some_and(opens)
}

/// For a run whose exit status says nothing.
fn shows_failure(stages: &[Stage], scan: &Scan, was_question: bool) -> bool {
    let only_lists =
        stages.iter().all(|stage| stage.job.effect != Effect::Probe || SHELL.finders.has(stage.job.name()))
            && stages.iter().any(|stage| stage.job.effect == Effect::Probe);
    let is_absence = |finding: &CauseLine| {
        let (text, lower) = (&finding.text, finding.text.to_lowercase());
        holds_any(text, OUTPUT.absent)
            && !lower.contains("--")
            && (only_lists && !scan.lines[finding.line].contains("cd:") || lower.starts_with("ls:") && !was_question)
    };
    let has_usage = scan.lines.iter().take(6).any(|line| line.to_lowercase().starts_with("usage:"));
    let runs_git = stages.iter().any(|stage| stage.job.name() == "git");
    let shows_files = stages.iter().any(|stage| shows_text(stage) && !stage.job.operands().is_empty());
    // Git puts a mark before each line of a diff or a message, unless it is told otherwise.
    let marks_its_lines = |job: &Job| {
        job.name() == "git"
            && matches!(job.verbs()[..], ["diff" | "log"])
            && !job.has_flag("--format")
            && !job.has_flag("--pretty")
    };
    let shows_bare_text = stages.iter().any(|stage| shows_text(stage) && !marks_its_lines(&stage.job));
    // The shell complains about this command line, in a line that names part of it.
    let could_be_real = |finding: &CauseLine| {
        let mut words = stages.iter().flat_map(|stage| stage.job.prefix.iter().chain(&stage.job.words));
        finding.weight == OWN && (finding.line == 0 || stages.len() > 2)
            || words.any(|word| word.len() > 1 && finding.text.split([' ', ':']).any(|part| part == unquoted(word)))
    };
    let complains = scan.findings.iter().filter(|finding| !is_absence(finding)).any(|finding| {
        finding.weight >= OWN && (!shows_files || was_question || could_be_real(finding))
            || finding.weight >= SURE
                && (has_usage && finding.line == 0
                    || runs_git
                        && finding.text.starts_with("fatal")
                        && (finding.line == 0 || is_short(scan) && !shows_bare_text))
            || was_question
                && finding.line < 3
                && finding.weight >= SURE
                && (has_usage || finding.text.to_lowercase().starts_with("unknown "))
            || was_question
                && finding.line == 0
                && stages.len() > 1
                && scan.lines.len() <= 4
                && finding.text.starts_with("error")
    });
    if complains || !stages.iter().any(works) {
        return complains;
    }
    let sure = scan
        .findings
        .iter()
        .rfind(|finding| finding.weight >= SURE && !is_absence(finding) && (finding.weight < OWN || !shows_files));
    let unanswered = |line: usize| scan.is_unanswered(line);
    let checks = stages.iter().filter(|stage| works(stage)).count();
    let summary = scan.failed.last().is_some_and(|&line| {
        unanswered(line) || checks > 1 || scan.has_failed_test || scan.failed.len() > 1 || sure.is_some()
    });
    summary || sure.is_some_and(|finding| unanswered(finding.line) || checks > 1 && finding.file.is_some())
}

/// Whatever the tool: a short output with an error in it, or the shell's own complaint about a word of the line. An
/// exit status of 0 that was not lost takes a line that is surely an error.
fn says_only_an_error(stages: &[Stage], scan: &Scan, is_status_lost: bool) -> bool {
    let is_short = is_short(scan);
    let shows_data = stages.iter().any(shows_text);
    let names_a_word = |finding: &CauseLine| {
        let mut words = stages.iter().flat_map(|stage| stage.job.prefix.iter().chain(&stage.job.words));
        words.any(|word| word.len() > 1 && finding.text.split([' ', ':']).any(|part| part == unquoted(word)))
    };
    scan.findings.iter().any(|finding| match finding.weight {
        weight if weight > OWN => {
            names_a_word(finding)
                && (is_status_lost || is_short || finding.line + 3 >= scan.lines.len())
                && !finding.text.starts_with("ls:")
        }
        weight => {
            let is_error =
                weight >= if is_status_lost { LIKELY } else { SURE } && (is_status_lost || finding.line == 0);
            let comes_before_data = finding.line == 0
                && stages
                    .iter()
                    .find(|stage| stage.job.name() != "cd")
                    .is_some_and(|first| first.job.effect == Effect::Record);
            is_error && is_short && (!shows_data || comes_before_data) && scan.passes.is_empty()
        }
    })
}

/// A check that ends in an error, and never says that it passed, has failed whatever status the client reports.
fn ends_in_an_error(stages: &[Stage], scan: &Scan) -> bool {
    let is_final = |finding: &CauseLine| {
        finding.is_pinpointed
            || finding.rule.is_some_and(|rule| OUTPUT.format_rules.has(rule))
            || scan.failed.last().is_some_and(|&summary| summary > finding.line)
            || finding.file.is_none() && scan.lines[finding.line + 1..].iter().all(|line| line.is_empty())
    };
    stages.iter().any(|stage| stage.job.effect == Effect::Check)
        && !stages.iter().any(shows_text)
        && scan.passes.is_empty()
        && scan.findings.iter().any(|finding| finding.weight >= SURE && is_final(finding))
}

/// Some scripts and wrappers print a failure and exit 0 all the same.
fn swallowed_failure(stages: &[Stage], scan: &Scan) -> bool {
    let is_script =
        stages.last().is_some_and(|stage| stage.job.effect == Effect::Unknown || !stage.job.prefix.is_empty())
            && stages.iter().all(|stage| {
                !stage.job.only_looks()
                    || stage.job.name() == "cd"
                    || !stage.command.writes.is_empty()
                    || stage.command.substituted
            });
    is_script
        && scan.failed.last().is_some_and(|&line| scan.is_unanswered(line))
        && scan.findings.iter().any(|finding| finding.weight >= SURE)
}

/// Whether the part of the output that tells failure from success can have been filtered away.
fn hides_the_end(stages: &[Stage], scan: &Scan) -> bool {
    let is_redirected = |(at, stage): (usize, &Stage)| {
        let runs_unseen = stage.command.discards && matches!(stage.job.effect, Effect::Check | Effect::Unknown);
        works(stage) && (!stage.command.writes.is_empty() || runs_unseen && is_masked(stages, at))
    };
    filters(stages).any(|filter| {
        let count = lines_kept_by(filter);
        let saw_all = scan.lines.len() + 2 < count;
        match filter.name() {
            name if SHELL.lossless_filters.has(name) => false,
            // Tools sum their failures up at the end.
            "tail" => {
                !saw_all && scan.passes.is_empty() && (count < 3 || scan.lines.is_empty() || !scan.findings.is_empty())
            }
            "head" => !saw_all,
            name if SHELL.pattern_filters.has(name) && filter.has_flag("-v") => scan.passes.is_empty(),
            name if SHELL.pattern_filters.has(name) => {
                scan.passes.is_empty()
                    || !filter.args().any(|arg| ["err", "fail"].iter().any(|word| arg.to_lowercase().contains(word)))
            }
            _ => true,
        }
    }) || scan.passes.is_empty() && stages.iter().enumerate().any(is_redirected)
}

fn lines_kept_by(filter: &Job) -> usize {
    filter.args().find_map(|arg| arg.trim_start_matches(['-', 'n']).parse().ok()).unwrap_or(10)
}

/// Whether any line of the output may have been filtered away.
pub fn is_filtered(stages: &[Stage], scan: &Scan) -> bool {
    filters(stages).any(|filter| match filter.name() {
        "head" | "tail" => scan.lines.len() + 2 >= lines_kept_by(filter),
        name => SHELL.pattern_filters.has(name),
    })
}

/// What the output of the real work was piped through.
pub fn filters(stages: &[Stage]) -> impl Iterator<Item = &Job> {
    let mut after_work = false;
    stages.iter().filter_map(move |stage| {
        after_work = if stage.piped { after_work } else { works(stage) };
        (stage.piped && after_work).then_some(&stage.job)
    })
}
