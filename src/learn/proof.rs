//! Whether a later run says anything about an open failure. Only the same work, done again, can prove a fix.

use std::collections::BTreeSet;

use crate::fix::is_cosmetic;
use crate::observe::diagnostic::Diagnostic;
use crate::observe::job::{Job, is_flag};
use crate::observe::{Status, Step};
use crate::rules::{Cause, Effect, SHELL};
use crate::terms::{coverage, overlap, term_set};
use crate::text::file_name;
use crate::thread::Open;

/// How a later job stands to the one that failed, closest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// It does at least the same work.
    Covers,
    /// The same program, asked in a corrected way.
    Corrects,
    /// Another way to run the same kind of check.
    Sibling,
    /// Another program, put to the same use.
    Replaces,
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
pub fn find<'a>(open: &Open, step: &'a Step) -> Option<Proof<'a>> {
    let cause = open.diagnostic.cause;
    let sees_as_much = step.filter.is_empty() || step.filter == open.filter || cause == Cause::Invocation;
    let ran = match step.status {
        Status::Passed => step.jobs.len(),
        Status::Unclear if sees_as_much && (!step.filter.is_empty() || step.text == open.line) => step.jobs.len(),
        Status::Failed if gets_past(&open.diagnostic, step.diagnostics.first()?) && (sees_as_much || cause <= Cause::Name) => step.culprit? + 1,
        _ => 0,
    };
    let pairs = (0..ran).flat_map(|at| open.jobs.iter().rev().map(move |failed| (failed, at)));
    let related = pairs.filter_map(|(failed, at)| Some((relate(open, failed, &step.jobs[at], step)?, failed, at)));
    let (relation, failed, at) = related.min_by_key(|(relation, failed, at)| (*relation, failed.words != step.jobs[*at].words))?;
    Some(Proof { relation, failed: failed.clone(), step, at })
}

/// A new failure of an earlier stage, such as a syntax error, only hides the old one.
fn gets_past(old: &Diagnostic, new: &Diagnostic) -> bool {
    match (old.cause, new.cause) {
        (_, Cause::Timeout | Cause::Invocation | Cause::Syntax) => false,
        (Cause::Invocation | Cause::Syntax | Cause::Name, _) => true,
        (Cause::Assertion, _) => new.cause == Cause::Assertion && old.test.is_some() && new.test.is_some() && old.test != new.test,
        (Cause::Timeout, _) => new.cause == Cause::Assertion,
        (Cause::Lint | Cause::Other, cause) => cause != Cause::Name,
    }
}

fn relate(open: &Open, failed: &Job, later: &Job, step: &Step) -> Option<Relation> {
    let diagnostic = &open.diagnostic;
    let is_about_command = matches!(diagnostic.cause, Cause::Invocation | Cause::Timeout) || diagnostic.file.is_none() && diagnostic.test.is_none() && diagnostic.cause != Cause::Assertion;
    let place = |job: &Job, dir: &str| file_name(job.dir.as_deref().unwrap_or(dir)).to_owned();
    let moved = failed.dir.is_some() && later.dir.is_some() && place(failed, &open.dir) != place(later, &step.dir);
    let asks_for_help = later.effect == Effect::Probe && failed.effect != Effect::Probe && later.intent.is_empty();
    if later.words.is_empty() || asks_for_help || moved && !is_about_command {
        return None;
    }
    if failed.name() == later.name() {
        if failed.verbs() == later.verbs() && covers(failed, later, diagnostic) {
            return Some(Relation::Covers);
        }
        if open.age <= 8 && corrects(failed, later, diagnostic, is_about_command) {
            return Some(Relation::Corrects);
        }
    }
    let checks_the_same = failed.effect == Effect::Check && later.effect == Effect::Check && {
        let compiles_too = diagnostic.cause <= Cause::Name && failed.intent == "build:run" && !later.is_task();
        match failed.name() == later.name() {
            true => compiles_too && failed.verbs() != later.verbs(),
            false => failed.intent == later.intent && failed.is_task() != later.is_task(),
        }
    };
    if checks_the_same && !is_about_command && targets(later).iter().all(|target| reaches(target, failed, diagnostic)) {
        return Some(Relation::Sibling);
    }
    (is_about_command && open.age <= 4 && replaces(failed, later, open, step)).then_some(Relation::Replaces)
}

/// The files, packages and tests that a job is limited to.
fn targets(job: &Job) -> Vec<&str> {
    let operands = job.own_operands().into_iter().skip(job.verbs().len());
    let attached = job.args().filter_map(|arg| arg.split_once('=').filter(|(flag, _)| is_selector(flag)).map(|(_, value)| value));
    operands.chain(attached).filter(|target| !target.trim_end_matches(['s', 'm']).bytes().all(|b| b.is_ascii_digit()) && !target.contains('\n')).collect()
}

fn is_selector(flag: &str) -> bool {
    SHELL.selectors.iter().any(|selector| selector == flag)
}

fn covers(failed: &Job, later: &Job, diagnostic: &Diagnostic) -> bool {
    let (old, new) = (targets(failed), targets(later));
    if later.effect != Effect::Check {
        // For `cat` or `git add`, other operands are other work.
        return old == new;
    }
    let flag = |arg: &str| arg.split('=').next().unwrap_or(arg).to_owned();
    let selectors = |job: &Job| job.args().map(flag).filter(|flag| is_selector(flag)).collect::<BTreeSet<_>>();
    let narrows = !selectors(later).is_subset(&selectors(failed));
    let names_the_test = new.iter().any(|target| names_test(target, diagnostic));
    let only_adds_paths = !old.is_empty() && old.iter().all(|target| new.contains(target));
    (!narrows || names_the_test) && (only_adds_paths || new.iter().all(|target| reaches(target, failed, diagnostic)))
}

fn names_test(target: &str, diagnostic: &Diagnostic) -> bool {
    let wanted = target.split(['|', '(', ')', '^', '$']).filter_map(|name| name.rsplit("::").next()).filter(|name| name.len() >= 3);
    diagnostic.test.as_ref().is_some_and(|test| wanted.into_iter().any(|name| test.contains(name)))
}

/// Whether a run limited to `target` still meets the failure.
fn reaches(target: &str, failed: &Job, diagnostic: &Diagnostic) -> bool {
    let tree = |path: &str| path.trim_end_matches("...").trim_start_matches("./").trim_end_matches(['/', '.']).to_owned();
    let folder = tree(target);
    let within = |path: &str| tree(path).strip_prefix(&folder).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.', ':']));
    // Some test runners print only the file's name, so any folder may hold it.
    let holds_file = |file: &String| within(file) || !file.contains('/') && (file_name(target) == file || target.contains('/') && targets(failed).iter().all(|old| tree(old).is_empty()) && !target.ends_with(file.rsplit('.').next().unwrap_or_default()));
    folder.is_empty() || targets(failed).into_iter().any(within) || diagnostic.file.as_ref().is_some_and(holds_file) || names_test(target, diagnostic)
}

fn corrects(failed: &Job, later: &Job, diagnostic: &Diagnostic, is_about_command: bool) -> bool {
    if later.intent == "lint:fix" && failed.intent == "lint:run" {
        return true;
    }
    let (old, new): (Vec<&str>, Vec<&str>) = (failed.args().collect(), later.args().collect());
    let blamed: Vec<&str> = old.iter().copied().filter(|arg| !new.contains(arg) && blames(diagnostic, arg)).collect();
    let same_verbs = failed.verbs() == later.verbs();
    let wraps_anew = failed.prefix.iter().filter(|word| !is_cosmetic(word)).ne(later.prefix.iter().filter(|word| !is_cosmetic(word))) || failed.words[0] != later.words[0];
    let added = || new.iter().filter(|arg| !old.contains(arg) && !is_flag(arg));
    match blamed.first() {
        Some(flag) if is_flag(flag) => same_verbs || later.verbs().is_empty() || flag.len() == 2,
        // A missing path is corrected by one like it, or by leaving it out; any other path is just the next thing.
        Some(path) => {
            let is_like = |arg: &&str| file_name(arg) == file_name(path) || arg.starts_with(path) || !failed.only_looks() && overlap(&term_set(file_name(arg)), &term_set(file_name(path))) >= 0.6;
            added().any(is_like) && (same_verbs || failed.verbs().contains(path)) || same_verbs && added().next().is_none() && !targets(later).is_empty() && !failed.only_looks()
        }
        None if wraps_anew && diagnostic.cause == Cause::Invocation => !failed.prefix.iter().chain(&failed.words[..1]).all(|word| !blames(diagnostic, word)) || same_verbs,
        None => is_about_command && same_verbs && !failed.only_looks() | (failed.intent == "net:request") && failed.likeness(later) >= 0.6,
    }
}

pub fn blames(diagnostic: &Diagnostic, word: &str) -> bool {
    let is_named = |name: &str| {
        let inside = |c: char| c.is_alphanumeric() || c == '_';
        name.len() > 1 && diagnostic.text.match_indices(name).any(|(at, _)| !diagnostic.text[..at].ends_with(inside) && !diagnostic.text[at + name.len()..].starts_with(inside))
    };
    let short_flag = word.len() == 2 && is_flag(word) && diagnostic.text.trim_end_matches('\'').ends_with(&word[1..]) && diagnostic.text.contains("option");
    is_named(word) || is_flag(word) && is_named(word.trim_start_matches('-')) || short_flag || diagnostic.file.as_deref() == Some(word)
        || word.contains('/') && word.rsplit_once('/').is_some_and(|(folder, _)| folder.contains('/') && diagnostic.text.ends_with(folder))
}

fn replaces(failed: &Job, later: &Job, open: &Open, step: &Step) -> bool {
    let same_purpose = !failed.intent.is_empty() && failed.intent == later.intent && !failed.only_looks() && (failed.name() != later.name() || failed.is_task());
    let (old, new) = (term_set(&failed.own_operands().join(" ")), term_set(&later.own_operands().join(" ")));
    let names_it = later.words.iter().any(|word| word == failed.name());
    let same_operands = !old.is_empty() && coverage(&old, &new) >= 0.7 && failed.name() != later.name();
    // A filter is replaced by whatever takes its place at the end of the same pipeline.
    let same_pipeline = open.line.split_once(&format!("| {}", failed.text())).is_some_and(|(before, _)| step.text.starts_with(&format!("{before}| {}", later.text())));
    let is_missing_path = failed.only_looks() && open.diagnostic.text.to_lowercase().contains("no such file");
    same_pipeline || failed.only_looks() == later.only_looks() && !is_missing_path && (same_purpose && open.diagnostic.cause <= Cause::Name || same_operands || names_it)
}
