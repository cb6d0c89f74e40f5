//! Works out the fix: of all that happened between a failure and its proof, what differed that could matter.

use std::path::Path;

use super::proof::{Proof, Relation, narrows};
use super::relevance;
use crate::guard::destroys;
use crate::model::{
    CommandChange, Fix, FixKind, INLINE_SCRIPT, MAX_SETUP, OpenFailure, PROJECT_ROOT, Recorded, Status, Step, StepKind,
    is_bypass, is_inside,
};
use crate::rules::{Cause, Effect, Intent, Rules};
use crate::shell::{Job, is_flag};
use crate::support::paths::tidy;

pub enum Conclusion {
    Fixed(Fix),
    /// The failure is gone, and nothing that was seen explains why.
    Unexplained,
    /// The run says nothing about the failure after all.
    Unrelated,
}

pub fn derive(open: &OpenFailure, proof: &Proof, history: &[Recorded], rules: &Rules) -> Conclusion {
    let (failed, later, cause) = (&proof.failed, proof.job(), open.diagnostic.cause);
    let since: Vec<&Step> = history.iter().filter(|past| past.id > open.last_step).map(|past| &past.step).collect();
    let has_edits =
        since.iter().flat_map(|step| &step.changes).any(|change| change.touches_files() || failed.runs_inline_script());
    let mut setup = setup(&since, proof.at, later);
    if failed.runs_inline_script() && is_other_script(open, proof.step)
        || is_stashed(&setup, later)
        || is_on_another_branch(&setup, later)
    {
        return Conclusion::Unrelated;
    }

    // What the failing line did too is not what differed.
    setup.retain(|job| open.first_step != open.last_step || !open.line.contains(&format!("{} && ", job.text())));

    let edits = relevance::select(open, history);
    // Another interpreter explains more than any change to a throw-away script.
    let runs_elsewhere = failed.runs_inline_script()
        && (&failed.prefix, &failed.words[0]) != (&later.prefix, &later.words[0])
        && cause.is_early();
    let has_edits = has_edits && !runs_elsewhere;
    let edits_bear = has_edits && edits.bear_on_failure;
    let mut command = command_change(open, failed, later, proof.step);
    let changes_how = |change: &CommandChange| {
        failed.prefix != later.prefix || change.removed.iter().any(|word| open.diagnostic.blames(word))
    };
    match proof.relation {
        // A tool that mends what it checks is a step to take, not another way to check.
        _ if failed.intent == Intent::Lint && later.effect == Effect::Change => {
            command = None;
            setup.extend(Some(later).filter(|_| !edits_bear));
        }
        Relation::Covers if edits_bear || has_edits && cause != Cause::Invocation => {
            command = command.filter(|change| {
                changes_how(change) && (!edits_bear || matches!(cause, Cause::Invocation | Cause::Timeout))
            });
        }
        Relation::Covers if narrows(failed, later) && setup.is_empty() => return Conclusion::Unrelated,
        // Running more tests, or others, does not make a wrong value right.
        Relation::Covers if cause == Cause::Assertion || open.diagnostic.test.is_some() || !setup.is_empty() => {
            command = command.filter(|change| {
                changes_how(change) || change.added.iter().any(|word| is_flag(word)) && setup.is_empty()
            });
        }
        Relation::Covers => {}
        Relation::Sibling if edits_bear => command = None,
        Relation::Sibling => return Conclusion::Unrelated,
        Relation::Corrects | Relation::Replaces if edits_bear && cause != Cause::Invocation || command.is_none() => {
            return Conclusion::Unrelated;
        }
        Relation::Corrects | Relation::Replaces => {}
    }

    let is_needed = |job: &&Job| {
        let prepares = [Intent::Install, Intent::Generate, Intent::Migrate, Intent::SetVariable]
            .iter()
            .any(|intent| job.intent == *intent);
        let is_named = job.operands().iter().any(|operand| open.diagnostic.blames(operand));
        let could_matter = match job.effect {
            _ if failed.only_looks() && (failed.verbs().is_empty() || job.name() != failed.name()) => false,
            _ if job.name() == "git" && job.verbs().first() == Some(&"stash") => later.name() == "git",
            Effect::Check => !has_edits || cause.is_early(),
            Effect::Change => {
                job.intent != Intent::Format && job.intent != Intent::LintFix
                    || !cause.is_early()
                    || open.diagnostic.text.contains("import")
            }
            _ => {
                !has_edits
                    && proof.is_pass()
                    && (job.is_task() || job.words[0].contains(['/', '.']) || !job.verbs().is_empty())
            }
        };
        let is_named = is_named && job.effect == Effect::Change && job.intent != Intent::Format;
        prepares || is_named || could_matter && !edits_bear && command.is_none()
    };
    let mut setup: Vec<&Job> = setup.into_iter().filter(is_needed).collect();
    setup.drain(..setup.len().saturating_sub(MAX_SETUP));
    // Code has no part in a refused permission or a missing program, though a manifest or a config file may have.
    let configures = since
        .iter()
        .flat_map(|step| &step.changes)
        .any(|change| change.intent == Intent::ConfigFile || change.intent == Intent::Manifest);
    let could_be_edits = (cause != Cause::Invocation || configures) && (setup.is_empty() || !cause.is_early());
    let keeps_edits = edits_bear || has_edits && command.is_none() && could_be_edits;
    let mut fix = Fix {
        bypass: setup.iter().any(|job| is_bypass(job)) || command.is_some() && is_bypass(later) && !is_bypass(failed),
        outside: setup.iter().filter_map(|job| job.dir.as_deref()).any(|dir| leads_outside(&open.dir, dir)),
        command,
        setup: setup.iter().map(|job| job.text()).collect(),
        edits: if keeps_edits { edits.diffs } else { Vec::new() },
        proof: later.text(),
        partial: !proof.is_pass(),
    };
    fix.bypass |= destroys(&fix, rules) || fix.silences_a_check() || keeps_edits && edits.silences_a_check;

    // A prompt or another command in between may have mended it unseen; and code does not come to compile by itself.
    let (_, between) = since.split_last().unzip();
    let did_something = between
        .unwrap_or_default()
        .iter()
        .any(|step| step.kind == StepKind::Prompt || step.jobs.iter().any(|job| !job.only_looks()));
    let is_same_run = proof.step.text == open.line || later.words == failed.words && later.effect == Effect::Check;
    let is_in_code =
        matches!(cause, Cause::Syntax | Cause::Lint) || cause == Cause::Name && open.diagnostic.file.is_some();
    let is_mystery = has_edits
        || did_something
        || !is_same_run
        || is_in_code
        || failed.only_looks() && failed.intent != Intent::Request
        || failed.runs_inline_script();
    match fix.kind() {
        FixKind::Edit | FixKind::Retry if cause == Cause::Vague && proof.is_pass() => Conclusion::Unexplained,
        FixKind::Edit if failed.runs_inline_script() && fix.texts().next().is_none() => Conclusion::Unexplained,
        FixKind::Retry if !proof.is_pass() => Conclusion::Unrelated,
        FixKind::Retry if is_mystery => Conclusion::Unexplained,
        FixKind::Edit if !proof.is_pass() && !edits_bear => Conclusion::Unrelated,
        _ => Conclusion::Fixed(fix),
    }
}

/// All that was done since the failure last showed, before `step` showed it again.
pub fn attempt(open: &OpenFailure, step: &Step, history: &[Recorded]) -> Fix {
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

fn command_change(open: &OpenFailure, failed: &Job, later: &Job, step: &Step) -> Option<CommandChange> {
    let folder_matters = open.diagnostic.cause.is_early() || open.diagnostic.is_about_command();
    let mut later = later.clone();
    if failed.dir.is_none() && later.dir.is_none() && open.dir != step.dir {
        later.dir = Some(if is_inside(&step.dir) {
            format!("{PROJECT_ROOT}/{}", step.dir).trim_end_matches('/').into()
        } else {
            step.dir.clone()
        });
    }
    let by_words = CommandChange::between(failed, &later, false);
    let lost_its_way = failed.dir.as_ref().is_some_and(|dir| open.diagnostic.blames(dir));
    let adds_cd = failed.dir.is_none()
        && later.dir.is_some()
        && by_words
            .as_ref()
            .is_none_or(|change| !change.removed.iter().any(|word| open.diagnostic.blames(word) && is_flag(word)));
    if folder_matters && (by_words.is_none() || lost_its_way || adds_cd) {
        CommandChange::between(failed, &later, true)
    } else {
        by_words
    }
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
            // Building one part of a project is often what another was waiting for.
            let builds_other = job.intent == Intent::Build
                && (job.key(), &job.dir) != (proving.key(), &proving.dir)
                && step.status != Status::Failed;
            let may_change = builds_other
                || job.effect == Effect::Change && job.intent != Intent::FileEdit
                || job.effect == Effect::Unknown && !job.runs_inline_script() && job.name() != proving.name();
            if may_change && !jobs.contains(&job) {
                jobs.push(job);
            }
        }
    }
    jobs
}

fn leads_outside(from: &str, dir: &str) -> bool {
    const ROOT: &str = "/root of the project";
    !dir.starts_with(PROJECT_ROOT)
        && (!is_inside(dir) || !tidy(&Path::new(ROOT).join(from).join(dir)).starts_with(ROOT))
}

/// With the changes stashed away, a pass shows only that they are to blame.
fn is_stashed(setup: &[&Job], proving: &Job) -> bool {
    let last = setup.iter().rfind(|job| job.verbs().first() == Some(&"stash"));
    proving.name() != "git" && last.is_some_and(|job| !matches!(job.verbs().last(), Some(&"pop" | &"apply")))
}

/// A check that passes on other code has not been mended.
fn is_on_another_branch(setup: &[&Job], proving: &Job) -> bool {
    let switches = |job: &&&Job| {
        job.intent == Intent::GitOther && matches!(job.verbs()[..], ["checkout" | "switch"]) && !job.args().any(is_flag)
    };
    proving.effect == Effect::Check && setup.iter().filter(switches).count() % 2 == 1
}

/// Every inline script looks like the same job. A new one counts only if it still uses what the failure names.
fn is_other_script(open: &OpenFailure, step: &Step) -> bool {
    let Some(script) = step.changes.iter().rfind(|change| change.file == INLINE_SCRIPT && change.replaces_all) else {
        return false;
    };
    let names = open.diagnostic.fingerprint().names;
    let uses = |name: &String| script.lines().any(|line| line.added && line.text.contains(name.as_str()));
    open.diagnostic.cause != Cause::Invocation && (names.is_empty() || !names.iter().all(uses))
}
