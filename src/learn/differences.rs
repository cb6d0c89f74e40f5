//! All that differed between a failure and its proof, each with what speaks for it.

use super::coverage::leaves_out_tests;
use super::proof::{Proof, Relation, comes_later};
use super::relevance::{self, RelevantEdits};
use super::rewording::{self, Rewording};
use super::setup::{self, Setup};
use crate::model::{Change, CommandChange, Diagnostic, INLINE_SCRIPT, MAX_SETUP, OpenFailure, Reason, Recorded, Step};
use crate::rules::{Cause, Effect, Intent, OUTPUT};
use crate::support::text::{file_name, holds_any};

/// What speaks for one difference. The number is how much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// It cannot have cured this kind of failure.
    None = 0,
    /// It counts only if nothing else differed.
    Slight = 1,
    Possible = 2,
    /// The error names it.
    Named = 3,
}

pub struct Differences<'a> {
    error: &'a Diagnostic,
    proof: &'a Proof<'a>,
    /// The steps after the failure last showed, the last of them the proof's.
    pub since: Vec<&'a Step>,
    pub setups: Vec<Setup<'a>>,
    pub change: Option<CommandChange>,
    pub edits: RelevantEdits,
    for_change: Evidence,
    for_edits: Evidence,
    pub best: Evidence,
    /// The proof is other work than that which failed.
    pub is_instead: bool,
    pub is_renumbered: bool,
    left_sandbox: bool,
}

impl<'a> Differences<'a> {
    /// Fails if the proof ran other code.
    pub fn between(open: &'a OpenFailure, proof: &'a Proof, history: &'a [Recorded]) -> Result<Self, Reason> {
        let (error, later) = (&open.diagnostic, proof.job());
        let failing = history.iter().find(|past| past.id == open.last_step).map(|past| &past.step);
        let since: Vec<&Step> = history.iter().filter(|past| past.id > open.last_step).map(|past| &past.step).collect();
        let mut setups = setup::between(open, failing, &since, proof);
        if setup::switches_code(&setups, later) {
            return Err(Reason("the changes were stashed, or the branch switched"));
        }
        setups.retain(|setup| later.name() == "git" || !setup.only_stashes());
        if is_other_script(open, proof) {
            return Err(Reason("this is another script"));
        }
        let mut rewording = rewording::between(open, failing, proof);
        rewording.take_if(|found| is_idle_cd(found, error) || leaves_out_tests(&proof.failed, later, error));
        let is_renumbered = rewording.as_ref().is_some_and(|found| found.change.renumbers(&proof.failed, error));
        let edits = relevance::select(open, history);
        let for_edits = evidence_for_edits(open, proof, &since, &edits);
        let is_instead = matches!(proof.relation, Relation::Replaces(_))
            || for_edits == Evidence::None && is_other_runner(proof, error);
        if is_instead && setup::answers(later, &proof.failed, open) {
            (setups, rewording) = (vec![Setup { jobs: vec![later], evidence: Evidence::Named }], None);
        } else if is_instead && !error.is_about_command() && for_edits > Evidence::None {
            return Err(Reason("other work is no way round code that has been edited since"));
        } else if is_instead && is_new_script(proof, &since) {
            return Err(Reason("this script was written for the occasion"));
        }
        let for_change = rewording.as_ref().map_or(Evidence::None, |rewording| rewording.evidence);
        Ok(Self {
            best: setups.iter().map(|setup| setup.evidence).fold(for_edits.max(for_change), Evidence::max),
            change: rewording.map(|rewording| rewording.change),
            left_sandbox: proof.step.left_sandbox && failing.is_some_and(|step| !step.left_sandbox),
            error,
            proof,
            since,
            setups,
            edits,
            for_change,
            for_edits,
            is_instead,
            is_renumbered,
        })
    }

    /// That is the likeliest reason for a pass, unless the error points at another, or the code was changed for it.
    pub fn is_down_to_the_sandbox(&self) -> bool {
        self.left_sandbox
            && self.best < if self.error.is_about_command() { Evidence::Named } else { Evidence::Possible }
    }

    /// Other work that passes shows nothing about what was done before it.
    fn is_other_work(&self) -> bool {
        let is_reworded = self.is_instead || self.proof.relation == Relation::Corrects;
        self.change.is_some() && is_reworded && (self.for_change != Evidence::Slight || self.setups.is_empty())
    }

    /// Why the proof is of too weak a kind for what speaks for them, if it is.
    pub fn proves_too_little(&self) -> Option<Reason> {
        let Self { proof, best, for_change, for_edits, .. } = *self;
        let is_only_setup = for_edits == Evidence::None && for_change < best && best == Evidence::Possible;
        let is_pointed_at = best == Evidence::Named && for_change < best;
        let is_other_way = proof.relation == Relation::Exercises && !self.is_instead;
        Some(Reason(match () {
            _ if is_other_way && !is_only_setup && !is_pointed_at => {
                "the code was run in another way, and the error points at no change"
            }
            _ if self.is_other_work() && for_edits == Evidence::Named && for_change < best => {
                "other work shows nothing about the edits"
            }
            _ if proof.skips_the_check() && for_change < best => {
                "a run that skips the check says nothing about what was done for it"
            }
            _ if proof.is_pass() || best == Evidence::Named => return None,
            _ if for_edits == best => "it only got further, and the error points at no edit",
            _ if self.may_be_a_step_back() => "the new failure may be a step back",
            _ => return None,
        }))
    }

    /// Of two refusals, nothing shows which is met first. The second may even come of what was done about the first.
    fn may_be_a_step_back(&self) -> bool {
        let Self { error, proof, .. } = *self;
        let Some(new) = proof.step.diagnostics.first().filter(|_| proof.step.culprit == Some(proof.at)) else {
            return false;
        };
        match self.setups.is_empty() {
            true => {
                error.is_plain_refusal() && new.is_plain_refusal()
                    || error.fingerprint().shape() == new.fingerprint().shape()
            }
            false => new.is_about_command() && !comes_later(error, new),
        }
    }

    /// Leaves out the set-ups and the changed command if more speaks for something else.
    pub fn keep_the_best(&mut self) {
        let Self { error, best, for_change, for_edits, .. } = *self;
        // An edit is easily taken to bear on an error that is not about the code.
        let is_doubtful = for_edits == best && (error.is_about_command() || error.cause == Cause::Name);
        let least = match () {
            _ if is_doubtful => best.min(Evidence::Possible),
            _ if self.may_be_bystanders() => Evidence::Slight,
            _ => best,
        };
        let is_other_work = self.is_other_work();
        // Beside an edit that the error points at, a script that was run is a try, and no part of the fix.
        let is_a_try = |setup: &Setup| {
            for_edits == Evidence::Named && setup.jobs.iter().all(|job| job.only_looks() || job.runs_a_script())
        };
        self.setups.retain(|setup| setup.evidence >= least && !is_a_try(setup));
        self.setups.drain(..self.setups.len().saturating_sub(MAX_SETUP));
        let is_check = self.proof.failed.effect == Effect::Check;
        let for_words = if error.is_about_command() && !(is_check && least == Evidence::Slight) { least } else { best };
        self.change.take_if(|_| !is_other_work && for_change < for_words);
    }

    /// All that speaks for the best is that nothing is known of their programs. They displace nothing.
    fn may_be_bystanders(&self) -> bool {
        let is_unknown = |setup: &Setup| {
            setup.evidence < self.best || setup.jobs.last().is_some_and(|job| job.effect == Effect::Unknown)
        };
        self.best == Evidence::Possible
            && self.for_edits.max(self.for_change) < self.best
            && self.setups.iter().all(is_unknown)
    }

    pub fn has_a_named_setup(&self) -> bool {
        self.setups.iter().any(|setup| setup.evidence == Evidence::Named)
    }

    /// Whether the edits are a part of the fix, beside what [`Self::keep_the_best`] has left.
    pub fn edits_count(&self) -> bool {
        let Self { error, best, for_change, for_edits, .. } = *self;
        for_edits == best
            && !(error.is_about_command() && self.has_a_named_setup())
            && (self.change.is_none() || best == Evidence::Named && for_change < best)
    }
}

/// With the code as it was, the way in which it is run is all that can have helped.
fn is_other_runner(proof: &Proof, error: &Diagnostic) -> bool {
    let later = proof.job();
    proof.relation == Relation::Exercises
        && later.effect == Effect::Check
        && (later.intent == proof.failed.intent || proof.failed.subject_kept_by(later) == 1.0)
        && !matches!(error.cause, Cause::Assertion | Cause::Lint | Cause::Vague)
        && proof.is_pass()
}

/// A `cd` to where the shell was said to be already helps only to find something.
fn is_idle_cd(found: &Rewording, error: &Diagnostic) -> bool {
    let is_a_search = error.cause.is_early() && !holds_any(&error.text, OUTPUT.denials);
    found.evidence == Evidence::Slight && found.change.only_moves() && !is_a_search
}

fn evidence_for_edits(open: &OpenFailure, proof: &Proof, since: &[&Step], edits: &RelevantEdits) -> Evidence {
    let is_script = proof.failed.runs_inline_script();
    let mut changes =
        since.iter().flat_map(|step| &step.changes).filter(|change| change.touches_files() || is_script).peekable();
    match () {
        // The command that failed was itself the edit.
        _ if changes.peek().is_none() || proof.failed.intent == Intent::FileEdit => Evidence::None,
        // A formatter mends that, whatever else was edited.
        _ if open.diagnostic.is_about_format() => Evidence::Slight,
        _ if edits.bear_on_failure || edits.are_lone && is_let_through(open, proof, since) => Evidence::Named,
        // A manifest or a config file may have a part in anything.
        _ if open.diagnostic.may_come_of_the_code(&proof.failed) || changes.any(Change::configures) => {
            Evidence::Possible
        }
        _ => Evidence::None,
    }
}

/// A tool that refused to start has now come as far as the code, with the same words and nothing else run in between.
fn is_let_through(open: &OpenFailure, proof: &Proof, since: &[&Step]) -> bool {
    let has_reached_code =
        proof.step.diagnostics.first().is_some_and(|new| !new.is_about_command() && new.cause != Cause::Vague);
    let mut between = since.iter().rev().skip(1).flat_map(|step| &step.jobs);
    open.diagnostic.is_plain_refusal()
        && has_reached_code
        && proof.failed.text() == proof.job().text()
        && between.all(|job| job.only_looks() || job.is_quiet() || job.text() == proof.failed.text())
}

/// A script that was written for the occasion is of no use next time, unless the cure was to put one in a file.
fn is_new_script(proof: &Proof, since: &[&Step]) -> bool {
    let mut changes = since.iter().flat_map(|step| &step.changes);
    !proof.failed.runs_inline_script() && changes.any(|change| file_name(&change.file) == proof.job().name())
}

/// Every inline script looks like the same job. A new one counts only if it still uses what the failure names.
fn is_other_script(open: &OpenFailure, proof: &Proof) -> bool {
    let is_new_script = |change: &&Change| change.file == INLINE_SCRIPT && change.replaces_all;
    let mut scripts = proof.step.changes.iter().filter(is_new_script).peekable();
    if !proof.failed.runs_inline_script() || scripts.peek().is_none() {
        return false;
    }
    let names = &open.diagnostic.fingerprint().names;
    let uses = |script: &Change, name: &str| script.lines().any(|line| line.added && line.text.contains(name));
    let goes_on = !names.is_empty() && scripts.any(|script| names.iter().all(|name| uses(script, name)));
    open.diagnostic.cause != Cause::Invocation && !goes_on
}
