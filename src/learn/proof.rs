//! What a later run says about an open failure.
//!
//! An error in the code is over only when a run that would have shown it again does not. An error about the command or
//! its surroundings is also got round by any other way of doing the same thing.

use std::cmp::max_by;
use std::collections::BTreeSet;
use std::path::Path;

use super::coverage::{asks_for_something_else, covers, exercises, may_avoid_it, picks_other_work};
use super::setup::answers;
use super::substitute::{corrects, is_another_form, replaces};
use crate::model::{Diagnostic, OpenFailure, Reason, Status, Step, is_bypass, is_inside, working_words};
use crate::rules::{Cause, Effect, Intent};
use crate::shell::{Job, Link, is_flag, unquoted};
use crate::support::terms::overlap;

/// The most that a run counts for which was not seen to end well, so that any proof outdoes it.
pub const UNPROVEN: f32 = 1.5;
/// How many commands later a failed look can still be put right.
const LOOKS: u32 = 5;

/// How a later job stands to the one that failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    /// It does at least the same work.
    Repeats,
    /// It runs the same code in another way, so it shows whether an edit has helped.
    Exercises,
    /// It makes the same request, put right.
    Corrects,
    /// It is other work, of this closeness, with which the agent may have gone on.
    Replaces(f32),
}

impl Relation {
    pub fn reason(self) -> Reason {
        Reason(match self {
            Self::Repeats => "a fix is learned, since this does the same work",
            Self::Exercises => "a fix is learned, since this runs the same code",
            Self::Corrects => "a fix is learned, since this is the same request put right",
            Self::Replaces(_) => "a way on is learned, since this was done in its place",
        })
    }
}

pub struct Proof<'a> {
    pub relation: Relation,
    pub failed: Job,
    pub step: &'a Step,
    /// Which job of the step it is.
    pub at: usize,
}

impl Proof<'_> {
    pub fn job(&self) -> &Job {
        &self.step.jobs[self.at]
    }

    /// Otherwise it only got further.
    pub fn is_pass(&self) -> bool {
        self.step.status != Status::Failed
    }

    /// It passed, or printed no failure where the failing run had printed its own.
    pub fn is_seen_to_end_well(&self, open: &OpenFailure) -> bool {
        self.step.status == Status::Passed || self.step.status == Status::Unclear && self.step.filter == open.filter
    }

    pub fn skips_the_check(&self) -> bool {
        is_bypass(self.job()) && !is_bypass(&self.failed)
    }

    /// It, or the pipeline that it starts, was not waited for.
    pub fn is_in_background(&self) -> bool {
        self.step.jobs[self.at..]
            .iter()
            .find(|job| job.link != Link::Pipe)
            .is_some_and(|last| last.link == Link::Background)
    }

    /// Its closeness, or if it was not seen to end well, less than that of any run which was.
    pub fn rank(&self, open: &OpenFailure) -> f32 {
        match self.relation {
            Relation::Replaces(closeness) => closeness,
            _ if self.is_pass() && !self.is_seen_to_end_well(open) => UNPROVEN,
            _ => self.closeness(),
        }
    }

    fn closeness(&self) -> f32 {
        // Of several tries, the two that differ least show best what mattered.
        let [old, new] =
            [&self.failed, self.job()].map(|job| BTreeSet::from_iter(working_words(job).into_iter().map(unquoted)));
        match self.relation {
            Relation::Repeats => 4.0 + overlap(&old, &new),
            Relation::Corrects => 3.0 + overlap(&old, &new) / 2.0,
            Relation::Exercises => 2.0,
            Relation::Replaces(closeness) => closeness,
        }
    }
}

/// The closest job of `step`, which is known not to print the failure's line; or why even the likeliest is no proof.
pub fn find<'a>(open: &OpenFailure, step: &'a Step) -> Result<Proof<'a>, Reason> {
    let mut best = Err(Reason("this run did not end in a way that shows it to be gone"));
    for (at, later) in step.jobs.iter().enumerate().take(jobs_that_count(open, step)) {
        for failed in &open.jobs {
            let found =
                relate(open, failed, step, at).map(|relation| Proof { relation, failed: failed.clone(), step, at });
            best = match (best, found) {
                (Ok(old), Ok(new)) => Ok(max_by(old, new, |a: &Proof, b| a.closeness().total_cmp(&b.closeness()))),
                (Ok(old), Err(_)) => Ok(old),
                (Err(old), Err(_)) if at > 0 && !failed.is_same_tool(later) => Err(old),
                (Err(_), found) => found,
            };
        }
    }
    best
}

/// How many of the step's jobs ran where the failure's line would have been seen.
fn jobs_that_count(open: &OpenFailure, step: &Step) -> usize {
    let error = &open.diagnostic;
    let shows_as_much = step.filter.is_empty() || step.filter == open.filter || error.is_about_command();
    match (step.status, step.diagnostics.first().zip(step.culprit)) {
        (Status::Passed, _) => step.jobs.len(),
        (Status::Unclear, _) if shows_as_much && (!step.filter.is_empty() || step.text == open.line) => step.jobs.len(),
        // A command that cannot start says so at once.
        (Status::Unclear | Status::Unproven, _) if error.cause == Cause::Invocation => step.jobs.len(),
        // One that hung is not waited for any more.
        (Status::Unproven, _) if error.cause == Cause::Timeout => {
            step.jobs.iter().rposition(|job| job.link == Link::Background).map_or(0, |last| last + 1)
        }
        (Status::Failed, Some((new, culprit))) if is_let_in(open, &step.jobs[culprit], new) => culprit + 1,
        (Status::Failed, Some((new, culprit)))
            if comes_later(error, new) && (shows_as_much || error.cause.is_early()) =>
        {
            culprit + 1
        }
        _ => 0,
    }
}

/// The command was refused, and the same work now meets an error that has nothing against its words. A program that
/// was missing has started, whatever it says about its arguments.
fn is_let_in(open: &OpenFailure, job: &Job, new: &Diagnostic) -> bool {
    let old = &open.diagnostic;
    let was_missing = old.missing() == Some(job.name());
    let suspects = if was_missing { &job.words[..1] } else { &job.words[..] };
    let is_blamed = job.prefix.iter().chain(suspects).any(|word| new.blames(unquoted(word)));
    let is_other_error = old.is_about_command()
        && open.jobs.iter().any(|failed| failed.key() == job.key())
        && old.fingerprint().shape() != new.fingerprint().shape()
        && [old, new].iter().all(|error| !matches!(error.cause, Cause::Timeout | Cause::Syntax));
    let has_reached_a_test = new.test.is_some() && open.jobs.iter().any(|failed| old.missing() == Some(failed.name()));
    (was_missing || is_other_error || has_reached_a_test) && !is_blamed && !new.says_package_is_missing()
}

/// A new failure of an earlier stage, such as a syntax error, only hides the old one.
pub fn comes_later(old: &Diagnostic, new: &Diagnostic) -> bool {
    match (old.cause, new.cause) {
        (Cause::Vague, _) | (_, Cause::Timeout | Cause::Invocation | Cause::Syntax) => false,
        (Cause::Invocation, _) => new.file.is_some() || new.test.is_some(),
        (Cause::Assertion, new_cause) => {
            new_cause == Cause::Assertion && old.test.is_some() && new.test.is_some() && old.test != new.test
        }
        (Cause::Timeout, new_cause) => new_cause == Cause::Assertion,
        (_, Cause::Vague) => old.cause == Cause::Syntax,
        (old_cause, new_cause) => old_cause.is_early() || new_cause != Cause::Name,
    }
}

fn relate(open: &OpenFailure, failed: &Job, step: &Step, at: usize) -> Result<Relation, Reason> {
    let (error, later) = (&open.diagnostic, &step.jobs[at]);
    let is_same_code = || is_same_checkout(&open.folder, &step.folder_of(later));
    let in_its_place = |reason| replaces(open, failed, step, at).map(Relation::Replaces).ok_or(Reason(reason));
    match () {
        _ if stops_short(open, failed, step, at) => Err(Reason("this run never came to where it was")),
        _ if takes_its_input(open, failed, step, at) || is_another_form(failed, later, error) => Ok(Relation::Corrects),
        _ if answers(later, failed, open) && step.status != Status::Failed => Ok(Relation::Replaces(1.0)),
        _ if !does_comparable_work(failed, later, open) => Err(Reason("this does none of the work that failed")),
        _ if asks_for_something_else(failed, later, error) => Err(Reason("this query asks for something else")),
        _ if picks_other_work(failed, later, error) => in_its_place("another value of a setting picks other work"),
        _ if failed.is_same_tool(later)
            && covers(failed, later, error)
            && (is_same_code() || error.is_about_command()) =>
        {
            Ok(Relation::Repeats)
        }
        _ if error.is_about_command()
            && !may_avoid_it(failed, later, error)
            && open.tries <= 8
            && corrects(failed, later, error) =>
        {
            Ok(Relation::Corrects)
        }
        _ if !is_same_code() => in_its_place("this ran beside the code that failed"),
        _ if exercises(failed, later, error) => Ok(Relation::Exercises),
        _ => in_its_place("this is other work, or too small a part of the same"),
    }
}

/// Job `at` stands where one that could not be read stood in a pipeline.
fn takes_its_input(open: &OpenFailure, failed: &Job, step: &Step, at: usize) -> bool {
    let error = &open.diagnostic;
    let is_in_its_place = !open.feeder.is_empty() && step.feeder_of(at) == open.feeder;
    is_in_its_place
        && failed.words != step.jobs[at].words
        && error.cause.is_unreadable()
        && !error.says_file_is_missing()
}

/// Whether job `at` never came to where the failure was.
fn stops_short(open: &OpenFailure, failed: &Job, step: &Step, at: usize) -> bool {
    let (error, later) = (&open.diagnostic, &step.jobs[at]);
    let is_new_and_refused = |&(name, value): &(&str, &str)| {
        let blames_it = |new: &Diagnostic| new.is_about_command() && (new.blames(name) || new.blames(value));
        is_flag(name) && !failed.has_word(name) && step.diagnostics.iter().any(blames_it)
    };
    // Git takes any path after `--`, and shows nothing for one that is not there.
    let finds_nothing = step.is_silent
        && later.effect == Effect::Look
        && later.dir == failed.dir
        && step.dir == open.dir
        && later.words.iter().any(|word| word.contains('/') && failed.has_word(word) && error.blames(word))
        && later.words != failed.words;
    let only_loads_the_code = step.ran_no_test && later.intent == Intent::Test;
    step.culprit == Some(at) && !error.is_about_command() && later.settings().iter().any(is_new_and_refused)
        || finds_nothing
        || only_loads_the_code && !(error.cause.is_early() && error.test.is_none())
        || error.cause == Cause::Timeout && step.status == Status::Unproven && failed.key() != later.key()
}

/// A look or a question does none of the work of a run. A viewer fails only for how it was called: anything else in its
/// output is what it was showing.
fn does_comparable_work(failed: &Job, later: &Job, open: &OpenFailure) -> bool {
    let is_request = |job: &Job| job.intent == Intent::Request;
    let is_viewer = failed.only_looks() && !is_request(failed) && !failed.words.is_empty();
    let is_part_of_it = || later.words.iter().all(|word| failed.words.contains(word));
    match () {
        _ if failed.words.is_empty() != later.words.is_empty() => false,
        _ if later.only_asks() && !failed.only_asks() && !failed.only_looks() => false,
        // Without its runner, a file of tests passes by running none.
        _ if failed.effect == Effect::Check && later.effect != Effect::Check && is_part_of_it() => false,
        _ if is_viewer => {
            (open.age <= LOOKS || !failed.verbs().is_empty() && failed.is_same_tool(later))
                && (open.diagnostic.cause.is_unreadable() || !failed.verbs().is_empty() || failed.intent.is_empty())
        }
        _ => !later.only_looks() || is_request(later),
    }
}

/// Neither folder lies outside the other: a check that passes beside the code has not seen it.
fn is_same_checkout(a: &str, b: &str) -> bool {
    let is_own = |folder: &str| is_inside(folder) && !folder.starts_with("..");
    a == b || is_own(a) && is_own(b) && (Path::new(a).starts_with(b) || Path::new(b).starts_with(a))
}
