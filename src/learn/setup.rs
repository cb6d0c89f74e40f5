//! The commands that ran between a failure and its proof. Only one that is known to change nothing is left out.

use super::differences::Evidence;
use super::proof::Proof;
use crate::model::{Diagnostic, OpenFailure, Step, working_words};
use crate::rules::{Cause, Effect, Intent};
use crate::shell::{Job, is_flag, line_of, without_headings};

/// A line of up to this length is kept whole, since its parts may need each other.
const SHORT_LINE: usize = 140;

pub struct Setup<'a> {
    pub jobs: Vec<&'a Job>,
    pub evidence: Evidence,
}

impl Setup<'_> {
    /// Changes that were put aside and brought back are as they were.
    pub fn only_stashes(&self) -> bool {
        self.evidence == Evidence::Slight && self.jobs.last().is_some_and(|job| is_stash(job))
    }

    /// The many files that a formatter was given are those of one task.
    pub fn text(&self) -> String {
        let general = |job: &&Job| if job.mends_code() { job.without_files(2) } else { (*job).clone() };
        line_of(&Vec::from_iter(self.jobs.iter().map(general)))
    }
}

/// `since` are the steps after `failing`, the last of them the proof's. Oldest first.
pub fn between<'a>(open: &OpenFailure, failing: Option<&Step>, since: &[&'a Step], proof: &Proof) -> Vec<Setup<'a>> {
    let mut setups: Vec<Setup> = Vec::new();
    for (position, step) in since.iter().enumerate() {
        let is_proof = position + 1 == since.len();
        let ran = match step.culprit {
            _ if is_proof => proof.at + 1 - proof.step.pipeline_to(proof.at).len(),
            // A tool that mends what it checks fails for what it could not mend.
            Some(culprit) => culprit + usize::from(step.jobs[culprit].intent == Intent::LintFix),
            None => step.jobs.len(),
        };
        // What the failing line did too is not what differed.
        let is_new = |job: &Job| {
            !failing
                .is_some_and(|step| step.jobs.iter().take(step.culprit.unwrap_or(0)).any(|own| own.words == job.words))
        };
        let weighed: Vec<Evidence> = step
            .jobs
            .iter()
            .take(ran)
            .map(|job| if is_new(job) { weigh(job, open, proof) } else { Evidence::None })
            .collect();
        let Some(evidence) = weighed.iter().copied().max().filter(|best| *best > Evidence::None) else { continue };
        let last = weighed.iter().rposition(|own| *own == evidence).unwrap_or(0);
        let mut whole: Vec<&Job> = without_headings(&step.jobs[..if is_proof { ran } else { last + 1 }])
            .filter(|job| job.name() != "cd")
            .collect();
        whole.pop_if(|job| job.name() == "echo" && job.redirection.is_empty());
        let own = (0..=last).filter(|&at| weighed[at] == evidence).flat_map(|at| step.pipeline_to(at));
        let setup = Setup {
            jobs: if line_of(whole.iter().copied()).len() <= SHORT_LINE { whole } else { own.collect() },
            evidence,
        };
        setups.retain(|earlier| earlier.text() != setup.text());
        setups.push(setup);
    }
    setups
}

fn weigh(job: &Job, open: &OpenFailure, proof: &Proof) -> Evidence {
    let (error, failed) = (&open.diagnostic, &proof.failed);
    let is = |intent| job.intent == intent;
    let is_failing_work = job.is_same_tool(failed)
        && working_words(job).iter().all(|word| working_words(failed).contains(word))
        && job.intent == failed.intent;
    let is_named = || job.operands().iter().any(|operand| error.blames(operand));
    let has_own_flag =
        || working_words(job).iter().any(|word| is_flag(word) && !failed.has_word(word) && !proof.job().has_word(word));
    match job.effect {
        Effect::Look | Effect::Probe => Evidence::None,
        _ if job.only_asks() => Evidence::None,
        // These are kept as edits.
        _ if is(Intent::FileEdit) || job.runs_inline_script() || is_failing_work => Evidence::None,
        Effect::Record if failed.effect == Effect::Record || failed.name() == job.name() => Evidence::Slight,
        Effect::Record if error.is_about_command() && is_named() => Evidence::Slight,
        Effect::Record => Evidence::None,
        // Building one part of a project is often what another was waiting for.
        Effect::Check if is(Intent::Build) && error.cause.is_early() => Evidence::Possible,
        Effect::Check if is(Intent::Build) && error.cause != Cause::Lint => Evidence::Slight,
        // A flag may make it mend what it checks. With other operands, it only checks something else.
        Effect::Check if job.is_same_tool(failed) && job.narrowing_flags().is_empty() && has_own_flag() => {
            Evidence::Slight
        }
        Effect::Check => Evidence::None,
        _ if mends(job, failed, error) || is_proposed(job, error) => Evidence::Named,
        _ if is_stash(job) && failed.name() != job.name() => Evidence::Slight,
        // How code is laid out matters only to a check of that, which a commit may run too.
        _ if job.mends_code() => {
            if failed.intent == Intent::Test || !error.may_come_of_the_code(failed) {
                Evidence::None
            } else {
                Evidence::Slight
            }
        }
        _ if is(Intent::Install) && error.missing().is_some() => Evidence::Named,
        Effect::Change if is_named() => Evidence::Named,
        // An empty file or folder cures no fault in the code.
        _ if matches!(job.name(), "touch" | "mkdir") && !error.cause.is_early() && !error.says_file_is_missing() => {
            if error.is_about_command() {
                Evidence::Slight
            } else {
                Evidence::None
            }
        }
        // More of the same is mostly another look.
        Effect::Unknown if job.is_same_tool(failed) => Evidence::Slight,
        Effect::Change | Effect::Unknown => Evidence::Possible,
    }
}

/// Whether `job` is a tool that puts right what `failed` found.
fn mends(job: &Job, failed: &Job, error: &Diagnostic) -> bool {
    let is_finding = failed.intent == Intent::Lint && !error.cause.is_early();
    job.intent == Intent::LintFix && is_finding || job.intent == Intent::Format && error.faults_the_layout(failed)
}

fn is_proposed(job: &Job, error: &Diagnostic) -> bool {
    job.words.len() > 1 && error.text.contains(&job.words.join(" "))
}

/// Such a set-up is so plainly the cure that the failed command is seldom run again: it mends what was found, or
/// installs what was missed.
pub fn answers(job: &Job, failed: &Job, open: &OpenFailure) -> bool {
    let error = &open.diagnostic;
    let is_package = |operand: &str, name: &str| {
        let package = operand.split(['=', '<', '>', '@', '[']).next().unwrap_or_default();
        package == name || package == format!("{}-{name}", job.name())
    };
    let brings = |name: &String| job.own_operands().iter().skip(1).any(|operand| is_package(operand, name));
    let is_missed = error.is_about_command() && error.cause.is_early() && failed.intent != Intent::Install;
    // A package is often named otherwise than what it brings.
    let is_next_try = error.missing().is_some() && open.tries == 1;
    mends(job, failed, error)
        || job.intent == Intent::Install && is_missed && (is_next_try || error.fingerprint().names.iter().any(brings))
}

fn is_stash(job: &Job) -> bool {
    job.verbs().first() == Some(&"stash")
}

/// A pass with the changes stashed away, or on another branch, is a pass of other code.
pub fn switches_code(setups: &[Setup], proving: &Job) -> bool {
    let jobs = || setups.iter().flat_map(|setup| &setup.jobs).filter(|job| job.name() == "git");
    let is_stashed =
        jobs().rfind(|job| is_stash(job)).is_some_and(|job| !matches!(job.verbs().last(), Some(&"pop" | &"apply")));
    let switches = |job: &&&Job| {
        job.intent == Intent::GitOther
            && matches!(job.verbs()[..], ["checkout" | "switch"])
            && !["-b", "-c", "--"].iter().any(|flag| job.args().any(|arg| arg == *flag))
    };
    proving.name() != "git"
        && (is_stashed || proving.effect == Effect::Check && jobs().filter(switches).count() % 2 == 1)
}
