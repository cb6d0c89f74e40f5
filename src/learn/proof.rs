//! What a later run says about an open failure.
//!
//! An error in the code is over only when a run that would have shown it again does not. An error about the command or
//! its surroundings is also got round by any other way of doing the same thing.

use std::collections::BTreeSet;
use std::path::Path;

use super::rewording::{is_special, requoted};
use super::setup::mends;
use crate::model::{Diagnostic, OpenFailure, Recorded, Status, Step, is_inside, is_requoted, working_words};
use crate::rules::{Cause, Effect, Intent, SHELL};
use crate::shell::{Job, Link, is_assignment, is_flag, unquoted};
use crate::support::terms::{Embedder, Trigrams, overlap};
use crate::support::text::file_name;

/// The closeness from which other work counts as done in place of a command that could not start, and of any other.
const CLOSE: f32 = 0.3;
const CLOSER: f32 = 0.4;
/// What it adds that the work has the same subject.
const SUBJECT: f32 = 0.3;
/// What each try in between leaves of it.
const FADING: f32 = 0.88;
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

    /// It, or the pipeline that it starts, was not waited for.
    pub fn is_in_background(&self) -> bool {
        self.step.jobs[self.at..]
            .iter()
            .find(|job| job.link != Link::Pipe)
            .is_some_and(|last| last.link == Link::Background)
    }

    pub fn closeness(&self) -> f32 {
        // Of several tries, the two that differ least show best what mattered.
        let [old, new] = [&self.failed, self.job()].map(|job| BTreeSet::from_iter(working_words(job)));
        match self.relation {
            Relation::Repeats => 4.0 + overlap(&old, &new),
            Relation::Corrects => 3.0 + overlap(&old, &new) / 2.0,
            Relation::Exercises => 2.0,
            Relation::Replaces(closeness) => closeness,
        }
    }
}

/// The closest job of `step`, which is known not to print the failure's line.
pub fn find<'a>(open: &OpenFailure, step: &'a Step) -> Option<Proof<'a>> {
    let pairs = (0..jobs_that_count(open, step)).flat_map(|at| open.jobs.iter().map(move |failed| (failed, at)));
    let proofs = pairs.filter_map(|(failed, at)| {
        Some(Proof { relation: relate(open, failed, step, at)?, failed: failed.clone(), step, at })
    });
    proofs.max_by(|a, b| a.closeness().total_cmp(&b.closeness()))
}

/// How many of the step's jobs ran where the failure's line would have been seen.
fn jobs_that_count(open: &OpenFailure, step: &Step) -> usize {
    let error = &open.diagnostic;
    // A check sums up after its errors; other programs end with theirs.
    let shows_its_end = step.filter.starts_with("tail") && open.jobs.iter().all(|job| job.effect != Effect::Check);
    let shows_as_much =
        step.filter.is_empty() || step.filter == open.filter || error.is_about_command() || shows_its_end;
    match (step.status, step.diagnostics.first().zip(step.culprit)) {
        (Status::Passed, _) => step.jobs.len(),
        (Status::Unclear, _) if shows_as_much && (!step.filter.is_empty() || step.text == open.line) => step.jobs.len(),
        // A command that cannot start says so at once.
        (Status::Unclear | Status::Unproven, _) if error.cause == Cause::Invocation => step.jobs.len(),
        // One that hung is not waited for any more.
        (Status::Unproven, _) if error.cause == Cause::Timeout => {
            step.jobs.iter().rposition(|job| job.link == Link::Background).map_or(0, |last| last + 1)
        }
        (Status::Failed, Some((new, culprit)))
            if comes_later(error, new)
                && (shows_as_much || error.cause.is_early() || error.precedes_the_tests() && new.test.is_some()) =>
        {
            culprit + 1
        }
        _ => 0,
    }
}

/// A new failure of an earlier stage, such as a syntax error, only hides the old one.
fn comes_later(old: &Diagnostic, new: &Diagnostic) -> bool {
    match (old.cause, new.cause) {
        (Cause::Vague, _) | (_, Cause::Timeout | Cause::Invocation | Cause::Syntax) => false,
        (Cause::Invocation, _) => new.file.is_some() || new.test.is_some() || new.cause == Cause::Vague,
        (Cause::Assertion, new_cause) => {
            new_cause == Cause::Assertion && old.test.is_some() && new.test.is_some() && old.test != new.test
        }
        (Cause::Timeout, new_cause) => new_cause == Cause::Assertion,
        (_, Cause::Vague) => old.cause == Cause::Syntax,
        (old_cause, new_cause) => old_cause.is_early() || new_cause != Cause::Name,
    }
}

fn relate(open: &OpenFailure, failed: &Job, step: &Step, at: usize) -> Option<Relation> {
    let (error, later, feeder) = (&open.diagnostic, &step.jobs[at], step.feeder_of(at));
    let takes_its_place =
        !feeder.is_empty() && feeder == open.feeder && failed.words != later.words && !error.says_file_is_missing();
    let splits_it =
        later.words.len() > 1 && later.words[..2].join("-") == failed.name() && later.words[2..] == failed.words[1..];
    let quotes_it = requoted(failed, later, error).is_some_and(|(word, _)| is_special(word));
    if error.cause == Cause::Timeout && step.status == Status::Unproven && failed.key() != later.key() {
        return None;
    }
    if error.cause.is_unreadable() && (takes_its_place || splits_it || quotes_it) {
        return Some(Relation::Corrects);
    }
    let is_rewrapped =
        wraps(later, failed) && !later.only_looks() || wraps(failed, later) && failed.words.ends_with(&later.words);
    if error.is_about_command() && is_rewrapped && !later.only_asks() {
        return Some(Relation::Corrects);
    }
    if feeder.is_empty() != open.feeder.is_empty() && !failed.is_same_tool(later) {
        return None;
    }
    if !does_comparable_work(failed, later, open) {
        return None;
    }
    // A tool that mends what it checks is seldom followed by the check.
    if mends(later, failed, error) && step.status != Status::Failed {
        return Some(Relation::Replaces(1.0));
    }
    let is_same_code = is_same_checkout(&open.folder, &step.folder_of(later));
    if failed.is_same_tool(later) && covers(failed, later, error) && (is_same_code || error.is_about_command()) {
        return Some(Relation::Repeats);
    }
    // For a check, leaving out the file that fails is only a narrower run.
    let is_wrong_input = failed.effect != Effect::Check && failed.args().any(|arg| Some(arg) == error.file.as_deref());
    if (error.is_about_command() || is_wrong_input) && open.tries <= 8 && corrects(failed, later, error) {
        return Some(Relation::Corrects);
    }
    if is_same_code && exercises(failed, later, error) {
        return Some(Relation::Exercises);
    }
    replaces(open, failed, step, at).map(Relation::Replaces)
}

/// Whether `outer` hands `inner` on, as `nix develop -c just test` does. No list names every such program.
fn wraps(outer: &Job, inner: &Job) -> bool {
    let opening = inner.words.get(..2).unwrap_or_default();
    !opening.is_empty() && outer.name() != inner.name() && outer.words.windows(2).skip(1).any(|own| own == opening)
}

/// If the job that was blamed passes just as it was, another job of its line may have been the one to fail.
pub fn with_the_job_that_changed<'a>(proof: Proof<'a>, open: &OpenFailure, history: &[Recorded]) -> Proof<'a> {
    let failing = history.iter().find(|past| past.id == open.last_step).map_or(&[][..], |past| &past.step.jobs);
    let is_in = |job: &Job, line: &[Job]| line.iter().any(|own| working_words(own) == working_words(job));
    let step = proof.step;
    let changed = failing.iter().filter(|old| !old.only_looks() && !is_in(old, &step.jobs)).find_map(|old| {
        let at = step.passed_jobs().iter().position(|new| new.is_same_tool(old) && !is_in(new, failing))?;
        Some(Proof { relation: Relation::Corrects, failed: old.clone(), step, at })
    });
    let is_innocent = open.diagnostic.is_about_command() && open.tries == 1 && is_in(proof.job(), failing);
    changed.filter(|_| is_innocent && proof.job().dir == proof.failed.dir).unwrap_or(proof)
}

/// The closeness of other work, if that may have been done in place of `failed`.
fn replaces(open: &OpenFailure, failed: &Job, step: &Step, at: usize) -> Option<f32> {
    let (error, later) = (&open.diagnostic, &step.jobs[at]);
    let mut asked = failed.clone();
    asked.words.retain(|word| !is_flag(word) || !error.blames(word));
    let kept = asked.subject_kept_by(later);
    let moves_to_a_file = failed.runs_inline_script()
        && later.prefix.last() == failed.words.first()
        && error.cause == Cause::Syntax
        && open.tries == 1;
    let sets_a_variable = failed.name() == later.name()
        && (later.prefix.iter().any(|word| is_assignment(word) && !failed.prefix.contains(word))
            || step.jobs[..at].iter().any(|job| job.intent == Intent::SetVariable));
    let likeness = if moves_to_a_file || sets_a_variable && open.tries == 1 {
        1.0
    } else {
        asked.likeness(later) + SUBJECT * kept
    };
    let closeness = likeness * FADING.powi(open.tries.saturating_sub(1) as i32);
    let drops_blamed_word = failed.prefix.iter().chain(&failed.words).any(|word| error.blames(word));
    let has_same_purpose = (failed.effect == Effect::Check || failed.intent == Intent::Install)
        && failed.intent == later.intent
        || failed.is_same_tool(later);
    // A project's scripts all take the same few operands.
    let is_other_script = failed.runs_a_script() && later.runs_a_script() && !error.cause.is_early();
    let is_alike = (kept > 0.0 || likeness >= 0.6) && !is_other_script;
    let is_aimed = moves_to_a_file || drops_blamed_word || has_same_purpose || is_alike;
    // If the next try runs the code as it is, that was not at fault, wherever the error pointed.
    let runs_the_same_code =
        (kept == 1.0 || has_same_purpose && open.tries <= 2) && matches!(error.cause, Cause::Name | Cause::Other);
    let lacks_its_input = error.says_file_is_missing() && failed.args().any(|arg| error.blames(arg));
    let reached_the_code = step.diagnostics.first().is_some_and(|new| !new.is_about_command());
    let has_started = step.culprit.is_none_or(|culprit| at < culprit || reached_the_code && error.is_about_command());
    let cannot_start = error.cause == Cause::Invocation && !failed.only_looks();
    let is_close = closeness >= if cannot_start { CLOSE } else { CLOSER };
    let is_avoidable = error.is_about_command() && !lacks_its_input || runs_the_same_code;
    (is_avoidable && is_aimed && has_started && is_close && serves_alike(failed, later)).then_some(closeness)
}

/// A look or a question does none of the work of a run. A viewer fails only for how it was called: anything else in its
/// output is what it was showing.
fn does_comparable_work(failed: &Job, later: &Job, open: &OpenFailure) -> bool {
    let is_request = |job: &Job| job.intent == Intent::Request;
    let is_viewer = failed.only_looks() && !is_request(failed) && !failed.words.is_empty();
    let is_part_of_it = || working_words(later).iter().all(|word| working_words(failed).contains(word));
    match () {
        _ if failed.words.is_empty() != later.words.is_empty() => false,
        _ if later.only_asks() && !failed.only_asks() && !failed.only_looks() => false,
        // Without its runner, a file of tests passes by running none.
        _ if failed.effect == Effect::Check && later.effect != Effect::Check && is_part_of_it() => false,
        _ if is_viewer => {
            (open.age <= LOOKS || !failed.verbs().is_empty() && failed.is_same_tool(later))
                && (open.diagnostic.cause.is_unreadable() || !failed.verbs().is_empty() || failed.intent.is_empty())
        }
        _ => !later.only_looks() || is_request(later) || later.words.is_empty(),
    }
}

/// Neither folder lies outside the other: a check that passes beside the code has not seen it.
fn is_same_checkout(a: &str, b: &str) -> bool {
    let is_own = |folder: &str| is_inside(folder) && !folder.starts_with("..");
    a == b || is_own(a) && is_own(b) && (Path::new(a).starts_with(b) || Path::new(b).starts_with(a))
}

/// For a check, whether `later` would meet the failure again. For `cat` or `git add`, other operands are other work.
fn covers(failed: &Job, later: &Job, error: &Diagnostic) -> bool {
    let (old, new) = (failed.targets(), later.targets());
    if later.effect != Effect::Check {
        return failed.own_operands().iter().all(|operand| later.own_operands().contains(operand));
    }
    let leaves_out =
        |arg: &str| arg.starts_with("not ") || SHELL.excluders.iter().any(|flag| arg.split('=').next() == Some(flag));
    let picks_the_test = !later.args().any(leaves_out) && new.iter().any(|target| names_test(target, error));
    let only_adds_paths = !old.is_empty() && old.iter().all(|target| new.contains(target));
    let is_reached = |target: &&str| reaches(target, failed, error);
    error.precedes_the_tests() && !later.args().any(leaves_out) && new.iter().any(is_reached)
        || (later.narrowing_flags().is_subset(&failed.narrowing_flags()) || picks_the_test)
            && (only_adds_paths || new.iter().all(is_reached))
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
    // Some test runners print only the file's name, so any folder may hold it.
    let holds_file = |file: &String| {
        within(file)
            || !file.contains('/')
                && (file_name(target) == file
                    || target.contains('/')
                        && failed.targets().iter().all(|old| tree(old).is_empty())
                        && !target.ends_with(file.rsplit('.').next().unwrap_or_default()))
    };
    // Many runners take any part of a file's name.
    let is_in_name = |path: &str| target.len() >= 4 && path.contains('.') && file_name(path).contains(target);
    folder.is_empty()
        || failed.targets().into_iter().any(|old| within(old) || is_in_name(old))
        || error.file.as_ref().is_some_and(holds_file)
        || names_test(target, error)
}

/// The same script with other arguments, the same check through another runner, or a check that compiles as well.
fn exercises(failed: &Job, later: &Job, error: &Diagnostic) -> bool {
    if failed.effect != Effect::Check || later.effect != Effect::Check {
        return failed.effect == Effect::Unknown && failed.is_same_tool(later) && error.file.is_some();
    }
    let compiles_too =
        error.cause.is_early() && error.file.is_some() && failed.intent != Intent::Lint && later.intent != Intent::Lint;
    let is_other_runner = failed.intent == later.intent && failed.is_task() != later.is_task();
    (compiles_too && failed.name() == later.name() && !failed.is_same_tool(later) || is_other_runner)
        && covers(failed, later, error)
}

/// Whether `later` asks for the same things: with another program or flag, or with an operand that was nearly right.
fn corrects(failed: &Job, later: &Job, error: &Diagnostic) -> bool {
    let (old, new) = (failed.own_operands(), later.own_operands());
    let dropped: Vec<&str> =
        old.iter().copied().filter(|operand| !later.words.iter().any(|word| unquoted(word) == *operand)).collect();
    let added: Vec<&str> =
        new.iter().copied().filter(|operand| !failed.words.iter().any(|word| unquoted(word) == *operand)).collect();
    if failed.name() != later.name() {
        let is_blamed = failed.prefix.iter().chain(failed.words.first()).any(|word| error.blames(word));
        return is_blamed
            && dropped.is_empty()
            && failed.words.len() > 1
            && serves_alike(failed, later)
            && failed.likeness(later) >= 0.45;
    }
    let is_mended = |wrong: &&str| added.iter().any(|right| is_near_miss(wrong, right));
    let is_left_out = |wrong: &&str| added.is_empty() && error.blames(wrong) && new.len() > later.verbs().len();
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
    keeps_purpose && (drops_blamed_word || dropped.iter().all(|wrong| is_mended(wrong) || is_left_out(wrong)))
}

/// Another spelling of the same thing, and not another thing: another number is always another thing.
fn is_near_miss(wrong: &str, right: &str) -> bool {
    let renames = |names: &Vec<String>, old: &String| names.iter().any(|new| wrong.replace(old, new) == right);
    let is_alike = || Trigrams.similarity(file_name(wrong), file_name(right)) >= 0.6 && wrong.parse::<u64>().is_err();
    is_requoted(wrong, right)
        || is_alike()
        || SHELL.mixups.iter().any(|names| names.iter().any(|old| renames(names, old)))
}

/// Installing, deleting or linting a thing is no way to run it.
fn serves_alike(failed: &Job, later: &Job) -> bool {
    let could_be_anything = |job: &Job| job.effect == Effect::Unknown || job.intent == Intent::Request;
    let runs_code = later.intent == Intent::Test || later.intent == Intent::Build || later.only_looks();
    failed.intent == later.intent
        || could_be_anything(later)
        || failed.effect == Effect::Check
            && failed.verbs().first().is_some_and(|verb| later.args().any(|arg| arg == *verb))
        || failed.intent == Intent::Request && failed.name() == later.name()
        || failed.intent == Intent::Build && later.intent == Intent::Test
        || could_be_anything(failed) && runs_code
        || failed.only_looks() && later.only_looks()
}
