//! Whether a later run says anything about an open failure. Only the same work, done again, can prove a fix.

use std::collections::BTreeSet;

use crate::model::{Diagnostic, OpenFailure, Status, Step, is_inside};
use crate::rules::{Cause, Effect, Intent, SHELL};
use crate::shell::{Job, is_flag};
use crate::support::terms::{coverage, overlap, term_set};
use crate::support::text::{extension, file_name};

/// How a later job stands to the one that failed. The number is how far it is from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// It does at least the same work.
    Covers = 0,
    /// The same program, asked in a corrected way.
    Corrects = 1,
    /// Another way to run the same kind of check.
    Sibling = 2,
    /// Another program, put to the same use.
    Replaces = 3,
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
}

/// `step` is known not to show the failure.
pub fn find<'a>(open: &OpenFailure, step: &'a Step) -> Option<Proof<'a>> {
    let cause = open.diagnostic.cause;
    let sees_as_much = step.filter.is_empty() || step.filter == open.filter || cause == Cause::Invocation;
    let ran = match step.status {
        Status::Passed => step.jobs.len(),
        Status::Unclear if sees_as_much && (!step.filter.is_empty() || step.text == open.line) => step.jobs.len(),
        Status::Failed
            if gets_past(&open.diagnostic, step.diagnostics.first()?) && (sees_as_much || cause.is_early()) =>
        {
            step.culprit? + 1
        }
        _ => 0,
    };
    let pairs = (0..ran).flat_map(|at| open.jobs.iter().rev().map(move |failed| (failed, at)));
    let related = pairs.filter_map(|(failed, at)| Some((relate(open, failed, &step.jobs[at], step)?, failed, at)));
    let (relation, failed, at) =
        related.min_by_key(|(relation, failed, at)| (*relation, failed.words != step.jobs[*at].words))?;
    Some(Proof { relation, failed: failed.clone(), step, at })
}

/// A new failure of an earlier stage, such as a syntax error, only hides the old one.
fn gets_past(old: &Diagnostic, new: &Diagnostic) -> bool {
    match (old.cause, new.cause) {
        (Cause::Vague, _) | (_, Cause::Timeout | Cause::Invocation | Cause::Syntax) => false,
        (Cause::Name | Cause::Lint | Cause::Other, Cause::Vague) => false,
        (Cause::Invocation | Cause::Syntax | Cause::Name, _) => true,
        (Cause::Assertion, _) => {
            new.cause == Cause::Assertion && old.test.is_some() && new.test.is_some() && old.test != new.test
        }
        (Cause::Timeout, _) => new.cause == Cause::Assertion,
        (Cause::Lint | Cause::Other, cause) => cause != Cause::Name,
    }
}

fn relate(open: &OpenFailure, failed: &Job, later: &Job, step: &Step) -> Option<Relation> {
    let diagnostic = &open.diagnostic;
    let place = |job: &Job, dir: &str| file_name(job.dir.as_deref().unwrap_or(dir)).to_owned();
    let leaves_project = |dir: &String| !is_inside(dir) || step.dir.is_empty() && dir.starts_with("..");
    let moved = later.dir.as_ref().is_some_and(|dir| failed.dir.is_some() || leaves_project(dir))
        && place(failed, &open.dir) != place(later, &step.dir);
    let is_missing = failed
        .words
        .first()
        .is_some_and(|program| diagnostic.cause == Cause::Invocation && diagnostic.says_is_missing(program));
    let asks_for_help = later.effect == Effect::Probe && failed.effect != Effect::Probe && later.intent.is_empty();
    let does_no_work = later.only_looks() && !failed.only_looks();
    // A viewer fails only for how it was called; anything else in its output is what it was showing.
    let is_misread = failed.only_looks()
        && failed.intent != Intent::Request
        && failed.verbs().is_empty()
        && !diagnostic.cause.is_unreadable();
    if failed.words.is_empty()
        || later.words.is_empty()
        || (asks_for_help || does_no_work) && !is_missing
        || is_misread
        || moved && !diagnostic.is_about_command()
    {
        return None;
    }
    if is_missing
        && failed.words.len() > later.words.len()
        && failed.words.ends_with(&later.words)
        && later.words.len() > 1
    {
        return Some(Relation::Corrects);
    }
    if failed.name() == later.name() {
        if failed.verbs() == later.verbs() && covers(failed, later, diagnostic) {
            return Some(Relation::Covers);
        }
        if open.age <= 8
            && (is_missing && (&failed.prefix, &failed.words[0]) != (&later.prefix, &later.words[0])
                || corrects(failed, later, diagnostic))
        {
            return Some(Relation::Corrects);
        }
    }
    let checks_the_same = failed.effect == Effect::Check && later.effect == Effect::Check && {
        let compiles_too = diagnostic.cause.is_early() && failed.intent == Intent::Build && !later.is_task();
        match failed.name() == later.name() {
            true => compiles_too && failed.verbs() != later.verbs(),
            false => failed.intent == later.intent && failed.is_task() != later.is_task(),
        }
    };
    if checks_the_same
        && !diagnostic.is_about_command()
        && targets(later).iter().all(|target| reaches(target, failed, diagnostic))
    {
        return Some(Relation::Sibling);
    }
    (diagnostic.is_about_command() && open.age <= 5 && replaces(failed, later, open, step))
        .then_some(Relation::Replaces)
}

/// The files, packages and tests that a job is limited to.
fn targets(job: &Job) -> Vec<&str> {
    let operands = job.own_operands().into_iter().skip(job.verbs().len());
    let attached =
        job.args().filter_map(|arg| arg.split_once('=').filter(|(flag, _)| is_selector(flag)).map(|(_, value)| value));
    operands
        .chain(attached)
        .filter(|target| {
            // `vitest run` names a mode.
            *target != "run"
                && !target.trim_end_matches(['s', 'm']).bytes().all(|b| b.is_ascii_digit())
                && !target.contains('\n')
        })
        .collect()
}

pub fn is_selector(flag: &str) -> bool {
    SHELL.selectors.iter().chain(&SHELL.excluders).any(|selector| selector == flag)
}

/// Whether `later` leaves out tests or files that `failed` did not.
pub fn narrows(failed: &Job, later: &Job) -> bool {
    let selectors = |job: &Job| {
        job.args()
            .filter_map(|arg| arg.split('=').next())
            .filter(|flag| is_selector(flag))
            .map(str::to_owned)
            .collect::<BTreeSet<_>>()
    };
    !selectors(later).is_subset(&selectors(failed))
}

fn covers(failed: &Job, later: &Job, diagnostic: &Diagnostic) -> bool {
    let (old, new) = (targets(failed), targets(later));
    if later.effect != Effect::Check {
        // For `cat` or `git add`, other operands are other work.
        return old == new;
    }
    let leaves_out =
        |arg: &str| arg.starts_with("not ") || SHELL.excluders.iter().any(|flag| arg.split('=').next() == Some(flag));
    let names_the_test = !later.args().any(leaves_out) && new.iter().any(|target| names_test(target, diagnostic));
    let only_adds_paths = !old.is_empty() && old.iter().all(|target| new.contains(target));
    (!narrows(failed, later) || names_the_test)
        && (only_adds_paths || new.iter().all(|target| reaches(target, failed, diagnostic)))
}

fn names_test(target: &str, diagnostic: &Diagnostic) -> bool {
    let wanted = target
        .split(['|', '(', ')', '^', '$'])
        .filter_map(|name| name.rsplit("::").next())
        .filter(|name| name.len() >= 3);
    diagnostic.test.as_ref().is_some_and(|test| wanted.into_iter().any(|name| test.contains(name)))
}

/// Whether a run limited to `target` still meets the failure.
fn reaches(target: &str, failed: &Job, diagnostic: &Diagnostic) -> bool {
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
                        && targets(failed).iter().all(|old| tree(old).is_empty())
                        && !target.ends_with(file.rsplit('.').next().unwrap_or_default()))
    };
    folder.is_empty()
        || targets(failed).into_iter().any(within)
        || diagnostic.file.as_ref().is_some_and(holds_file)
        || names_test(target, diagnostic)
}

fn is_mixup(wrong: &str, right: &str) -> bool {
    let renames = |names: &Vec<String>, old: &String| names.iter().any(|new| wrong.replace(old, new) == right);
    SHELL.mixups.iter().any(|names| names.iter().any(|old| renames(names, old)))
}

/// Whether `later` is the same request, put right. The next thing that the agent happened to try is not.
fn corrects(failed: &Job, later: &Job, diagnostic: &Diagnostic) -> bool {
    if later.intent == Intent::LintFix && failed.intent == Intent::Lint {
        return diagnostic.test.is_none();
    }
    if failed.only_looks() != later.only_looks() {
        return false;
    }
    let (old, new): (Vec<&str>, Vec<&str>) = (failed.args().collect(), later.args().collect());
    let (old_operands, new_operands) = (failed.own_operands(), later.own_operands());
    let dropped: Vec<&str> = old_operands.iter().copied().filter(|operand| !new.contains(operand)).collect();
    let added: Vec<&str> = new_operands.iter().copied().filter(|operand| !old.contains(operand)).collect();
    let same_verbs = failed.verbs() == later.verbs();
    let is_requoted = failed.words.iter().any(|word| {
        diagnostic.blames(word)
            && !later.words.contains(word)
            && later.words.iter().any(|own| own.replace(['"', '\''], "") == *word)
    });
    let wraps_anew = failed.prefix.iter().any(|word| !later.prefix.contains(word) && diagnostic.blames(word));
    let is_mixed_up = match (&dropped[..], &added[..]) {
        ([wrong], [right]) => diagnostic.text.contains(wrong) && is_mixup(wrong, right),
        _ => false,
    };
    match old.iter().find(|arg| !new.contains(arg) && diagnostic.blames(arg)) {
        _ if is_requoted || wraps_anew || is_mixed_up => same_verbs,
        Some(flag) if is_flag(flag) => {
            same_verbs
                && (dropped.len() <= 1 && added.len() <= 1 || !failed.only_looks())
                && (!failed.only_looks() || failed.likeness(later) >= 0.7)
        }
        // A wrong path or task is corrected by one like it, or by leaving it out.
        Some(wrong) => {
            let is_like = |operand: &&str| {
                file_name(operand) == file_name(wrong)
                    || operand.starts_with(wrong)
                    || !failed.only_looks()
                        && overlap(&term_set(file_name(operand)), &term_set(file_name(wrong))) >= 0.6
            };
            let is_left_out = same_verbs
                && added.is_empty()
                && later.words.len() > 1 + later.verbs().len()
                && (!failed.only_looks() || !failed.verbs().is_empty());
            added.iter().any(is_like) && (same_verbs || failed.verbs().contains(wrong)) || is_left_out
        }
        None if !same_verbs || !diagnostic.is_about_command() || later.effect == Effect::Check => false,
        None => match (&dropped[..], &added[..]) {
            ([], _) => !failed.only_looks() && failed.effect != Effect::Unknown || added.is_empty(),
            ([wrong], [right]) => {
                coverage(&term_set(wrong), &term_set(right)) >= 0.9
                    || diagnostic.cause == Cause::Invocation
                        && !failed.only_looks()
                        && old.len() == new.len()
                        && old.len() > 2
            }
            // A message may be reworded along the way.
            (_, [right, ..]) => {
                dropped[0].contains('/')
                    && dropped[1..].iter().all(|other| other.contains(' '))
                    && coverage(&term_set(dropped[0]), &term_set(right)) >= 0.9
            }
            _ => false,
        },
    }
}

/// Whether another program, or another task, did what `failed` could not.
fn replaces(failed: &Job, later: &Job, open: &OpenFailure, step: &Step) -> bool {
    let diagnostic = &open.diagnostic;
    // A filter is replaced by whatever takes its place at the end of the same pipeline.
    if open
        .line
        .split_once(&format!("| {}", failed.text()))
        .is_some_and(|(before, _)| step.text.starts_with(&format!("{before}| {}", later.text())))
    {
        return true;
    }
    let wrong_task = failed.is_task()
        && failed.verbs().first().is_some_and(|task| diagnostic.blames(task))
        && diagnostic.cause.is_early();
    let wrong_program = failed.prefix.iter().chain(&failed.words[..1]).any(|word| diagnostic.blames(word))
        && diagnostic.cause.is_early();
    let is_missing_path = diagnostic.says_file_is_missing() && !diagnostic.says_is_missing(&failed.words[0]);
    if failed.only_looks() != later.only_looks() || is_missing_path || failed.name() == later.name() && !wrong_task {
        return false;
    }
    let shared = coverage(&term_set(&failed.own_operands().join(" ")), &term_set(&later.words.join(" ")));
    let same_purpose =
        failed.intent == later.intent && (failed.effect == Effect::Check || failed.intent == Intent::Dependency);
    let does_as_much =
        later.effect == failed.effect || failed.effect == Effect::Unknown && later.effect == Effect::Check;
    let same_arguments = failed.words.len() > 1 && later.words.ends_with(&failed.words[1..]);
    let could_run_it = later.effect == failed.effect || !matches!(later.effect, Effect::Change | Effect::Record);
    match wrong_task || wrong_program {
        // Many a command names a script; only running one replaces running it.
        true if extension(failed.name()).is_some() && extension(later.name()).is_none() => same_purpose,
        true => {
            same_purpose
                || does_as_much && same_arguments
                || does_as_much && shared >= if failed.only_looks() { 0.9 } else { 0.4 }
                || could_run_it && later.words.iter().any(|word| word == failed.name())
        }
        false => {
            same_purpose
                && (shared >= 0.9 || diagnostic.cause == Cause::Timeout)
                && failed.effect == later.effect
                && !narrows(failed, later)
        }
    }
}
