//! Works out the fix: of all that happened between a failure and its proof, what differed that could matter.

use super::proof::{Proof, Relation, blames};
use super::relevance;
use crate::fix::{CommandChange, Fix, FixKind, is_bypass};
use crate::observe::job::{Job, is_flag};
use crate::observe::patch::INLINE_SCRIPT;
use crate::observe::{Status, Step, StepKind};
use crate::rules::{Cause, Effect};
use crate::thread::{Open, Recorded};

const MAX_SETUP: usize = 3;

pub enum Finding {
    Fixed(Fix),
    /// The failure is gone, and nothing that was seen explains why.
    Unexplained,
    /// The run says nothing about the failure after all.
    Unrelated,
}

pub fn derive(open: &Open, proof: &Proof, history: &[Recorded]) -> Finding {
    let (failed, later, cause) = (&proof.failed, proof.job(), open.diagnostic.cause);
    let since: Vec<&Step> = history.iter().filter(|past| past.id > open.last_step).map(|past| &past.step).collect();
    let has_edits = since.iter().any(|step| !step.changes.is_empty());
    let setup = setup(&since, proof.at, later);
    if is_other_script(failed, later, proof.step) || is_stashed(&setup) {
        return Finding::Unrelated;
    }

    let edits = relevance::select(open, history);
    let edits_bear = has_edits && edits.bear_on_failure;
    let mut command = command_change(open, failed, later, proof.step);
    let changes_how = |change: &CommandChange| failed.prefix != later.prefix || change.removed.iter().any(|word| blames(&open.diagnostic, word));
    match proof.relation {
        Relation::Covers if edits_bear || has_edits && cause != Cause::Invocation => {
            command = command.filter(|change| changes_how(change) && (!edits_bear || matches!(cause, Cause::Invocation | Cause::Timeout)));
        }
        // Running more tests, or others, does not make a wrong value right.
        Relation::Covers if cause == Cause::Assertion || !setup.is_empty() => {
            command = command.filter(|change| changes_how(change) || change.added.iter().any(|word| is_flag(word)) && setup.is_empty());
        }
        Relation::Covers => {}
        Relation::Sibling if edits_bear => command = None,
        Relation::Sibling => return Finding::Unrelated,
        Relation::Corrects if later.intent == "lint:fix" && edits_bear => command = None,
        Relation::Corrects | Relation::Replaces if edits_bear && cause != Cause::Invocation || command.is_none() => return Finding::Unrelated,
        Relation::Corrects | Relation::Replaces => {}
    }

    let is_needed = |job: &&Job| {
        let prepares = matches!(job.intent.as_str(), "dep:install" | "build:generate" | "db:migrate" | "env:set");
        let is_named = job.operands().iter().any(|operand| blames(&open.diagnostic, operand));
        if edits_bear || command.is_some() { prepares || is_named && !job.intent.starts_with("format") && job.effect == Effect::Change } else { job.effect == Effect::Change || !has_edits }
    };
    let mut setup: Vec<&Job> = setup.into_iter().filter(is_needed).collect();
    setup.drain(..setup.len().saturating_sub(MAX_SETUP));
    let keeps_edits = edits_bear || has_edits && command.is_none() && (setup.is_empty() || cause > Cause::Name);
    let mut fix = Fix {
        bypass: setup.iter().any(|job| is_bypass(job)) || command.is_some() && is_bypass(later) && !is_bypass(failed),
        command,
        setup: setup.iter().map(|job| job.text()).collect(),
        edits: if keeps_edits { edits.diffs } else { Vec::new() },
        proof: later.text(),
        partial: !proof.is_pass(),
    };
    fix.bypass |= fix.silences_a_check() || keeps_edits && edits.silences_a_check;

    // After a prompt, the user may have mended it unseen; and code does not come to compile by itself.
    let is_mystery = has_edits || since.iter().any(|step| step.kind == StepKind::Prompt) || matches!(cause, Cause::Syntax | Cause::Lint) || cause == Cause::Name && open.diagnostic.file.is_some();
    match fix.kind() {
        FixKind::Retry if !proof.is_pass() => Finding::Unrelated,
        FixKind::Retry if is_mystery => Finding::Unexplained,
        FixKind::Edit if !proof.is_pass() && !edits_bear => Finding::Unrelated,
        _ => Finding::Fixed(fix),
    }
}

/// All that was done since the failure last showed, before `step` showed it again.
pub fn attempt(open: &Open, step: &Step, history: &[Recorded]) -> Fix {
    let recent: Vec<Recorded> = history.iter().filter(|past| past.id > open.last_step).cloned().collect();
    let since: Vec<&Step> = recent.iter().map(|past| &past.step).collect();
    let later = step.failed_job().cloned().unwrap_or_default();
    Fix {
        command: open.jobs.last().and_then(|failed| command_change(open, failed, &later, step)),
        setup: setup(&since, step.culprit.unwrap_or(0), &later).iter().map(|job| job.text()).collect(),
        edits: relevance::select(open, &recent).diffs,
        ..Fix::default()
    }
}

fn command_change(open: &Open, failed: &Job, later: &Job, step: &Step) -> Option<CommandChange> {
    let folder_matters = open.diagnostic.cause <= Cause::Name || open.diagnostic.file.is_none() && open.diagnostic.test.is_none();
    let mut later = later.clone();
    if failed.dir.is_none() && later.dir.is_none() && open.dir != step.dir {
        later.dir = Some(if step.dir.is_empty() { ".".into() } else { step.dir.clone() });
    }
    let by_words = CommandChange::between(failed, &later, false);
    let lost_its_way = failed.dir.as_ref().is_some_and(|dir| blames(&open.diagnostic, dir));
    let adds_cd = failed.dir.is_none() && later.dir.is_some() && by_words.as_ref().is_none_or(|change| !change.removed.iter().any(|word| blames(&open.diagnostic, word) && is_flag(word)));
    if folder_matters && (by_words.is_none() || lost_its_way || adds_cd) { CommandChange::between(failed, &later, true) } else { by_words }
}

/// The commands that changed something: those of the steps between, and those before job `at` of the last step.
fn setup<'a>(since: &[&'a Step], at: usize, proving: &Job) -> Vec<&'a Job> {
    let mut jobs: Vec<&Job> = Vec::new();
    for (position, step) in since.iter().enumerate() {
        let ran = match step.status {
            _ if position + 1 == since.len() => at,
            Status::Failed => step.culprit.unwrap_or(0),
            _ => step.jobs.len(),
        };
        for job in step.jobs.iter().take(ran) {
            let is_inline = job.words.iter().any(|word| matches!(word.as_str(), "-c" | "-e" | "-")) || step.changes.iter().any(|change| change.file == INLINE_SCRIPT);
            let may_change = job.effect == Effect::Change && job.intent != "file:edit" || job.effect == Effect::Unknown && !is_inline && job.name() != proving.name();
            if may_change && !jobs.contains(&job) {
                jobs.push(job);
            }
        }
    }
    jobs
}

/// With the changes stashed away, a pass shows only that they are to blame.
fn is_stashed(setup: &[&Job]) -> bool {
    setup.iter().rfind(|job| job.verbs().first() == Some(&"stash")).is_some_and(|job| !matches!(job.verbs().last(), Some(&"pop" | &"apply")))
}

/// Every inline script looks like the same job; only a corrected one is.
fn is_other_script(failed: &Job, later: &Job, step: &Step) -> bool {
    let is_inline = |job: &Job| job.intent.is_empty() && job.words.iter().any(|word| word == "\"…\"" || word == "-") || job.words.len() == 1 && crate::rules::SHELL.interpreters.iter().any(|name| name == job.name());
    let script = step.changes.iter().find(|change| change.file == INLINE_SCRIPT);
    is_inline(failed) && is_inline(later) && script.is_none_or(|change| change.replaces_all)
}
