//! Corrects the memory by what the agent does next.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Context;
use super::attempts::signature_of;
use crate::model::{
    Advised, Diagnostic, Episode, Fix, FixKind, OpenFailure, Precaution, SlipKind, Status, Step, missing_program,
    telling_words,
};
use crate::rules::Effect;
use crate::shell::{Job, Link};
use crate::store::{AdviceResult, Lookup, Meta};
use crate::support::clock::{DAY, Time};
use crate::support::key::Key;
use crate::support::paths::is_on_path;

/// Credits the advice that `fix` followed.
pub fn fixed(context: &Context, open: &OpenFailure, fix: &Fix) -> Result<()> {
    open.advised.iter().try_for_each(|&advised| settle(context, advised, fix, AdviceResult::Helped).map(drop))
}

/// Blames the advice that `attempt` followed, and doubts any other lesson that it has just put to the test.
pub fn failed_again(context: &Context, open: &mut OpenFailure, attempt: &Fix) -> Result<()> {
    let lessons = if attempt.kind() == FixKind::Retry {
        Vec::new()
    } else {
        context.store.find(open.project, Lookup::Exact(open.diagnostic.fingerprint()), 8)?
    };
    for lesson in lessons.iter().filter(|lesson| open.advised.iter().all(|advised| advised.episode != lesson.id)) {
        if lesson.fix.as_ref().is_some_and(|fix| fix.agrees_with(attempt)) {
            context.store.update(lesson.id, |lesson| lesson.feedback.contradicted += 1)?;
        }
    }
    for advised in std::mem::take(&mut open.advised) {
        if !settle(context, advised, attempt, AdviceResult::Misled)? {
            open.advised.push(advised);
        }
    }
    Ok(())
}

/// False if the advice was not followed.
fn settle(context: &Context, advised: Advised, attempt: &Fix, result: AdviceResult) -> Result<bool> {
    let lesson = context.store.episode(advised.episode)?;
    let Some(mut lesson) = lesson.filter(|lesson| lesson.fix.as_ref().is_some_and(|fix| fix.is_followed_by(attempt)))
    else {
        return Ok(false);
    };
    lesson.feedback.followed += 1;
    *if result == AdviceResult::Helped { &mut lesson.feedback.helped } else { &mut lesson.feedback.misled } += 1;
    context.store.save(&mut lesson)?;
    context.store.settle_advice(advised.advice, result)?;
    Ok(true)
}

/// Looks in any step for a known-bad command that now works, and for what came of warnings, briefings and corrections.
pub fn watch(context: &mut Context, step: &Step) -> Result<()> {
    // While its failure is open, a pass is the proof of a fix, and no surprise.
    let is_open = |name: &str| context.thread.open.iter().flat_map(|open| &open.jobs).any(|job| job.name() == name);
    for (at, job) in step.passed_jobs().iter().enumerate().filter(|(_, job)| job.link != Link::Or) {
        if job.may_hang() && !is_open(job.name()) {
            for lesson in context.store.find(context.project, Lookup::Failing(job), 4)? {
                let change = lesson.fix.as_ref().and_then(|fix| fix.command.as_ref());
                // A viewer that is piped starts no pager.
                let is_unchanged = change.is_some_and(|change| change.is_needed_by(job)) && !job.is_filtered_view();
                if is_unchanged && lesson.diagnostics[0].is_about_command() && lesson.slip().is_none() {
                    contradict(context, lesson)?;
                }
            }
        }
        watch_slips(context, job, &step.folder_of(job), step.jobs[..at].iter().any(Job::sets_the_path))?;
    }
    let missing = step.diagnostics.iter().filter_map(|error| missing_program(&error.text));
    for program in missing.filter(|program| context.actor.live && is_on_path(program)) {
        context.store.set_meta(Meta::OnlyHookFinds(program), 1, Some(Time(context.actor.at.0 + 90 * DAY)))?;
    }
    watch_corrections(context, step)?;
    for precaution in std::mem::take(&mut context.thread.precautions) {
        if !is_settled(context, &precaution, step)? {
            context.thread.precautions.push(precaution);
        }
    }
    Ok(())
}

/// The form that failed has passed.
fn contradict(context: &Context, mut lesson: Episode) -> Result<()> {
    if lesson.last_seen >= context.actor.at || lesson.feedback.worked_since && lesson.confidence_label().is_none() {
        return Ok(());
    }
    lesson.feedback.contradicted += 1;
    lesson.feedback.worked_since = true;
    context.store.save(&mut lesson)
}

/// `job` has passed in `folder`.
fn watch_slips(context: &Context, job: &Job, folder: &str, has_another_path: bool) -> Result<()> {
    let Context { store, project, actor, .. } = *context;
    let mut ids = BTreeSet::new();
    for word in telling_words(job).chain([folder]) {
        ids.extend(store.find_ids(project, Lookup::Slip(word), 8)?);
    }
    if let Some(program) = job.start() {
        ids.extend(store.find_ids(project, Lookup::MachineWide(Some(program)), 32)?);
    }
    for mut lesson in store.episodes(ids)? {
        let Some(slip) = lesson.slip() else { continue };
        let is_mended = match slip.kind {
            SlipKind::FailedCd => slip.cure_word() == Some(folder) && !job.only_looks(),
            _ => slip.is_mended_in(job),
        };
        if slip.is_in(job) {
            // A pattern passes wherever it happens to match a file.
            if !has_another_path && slip.kind != SlipKind::Unquoted {
                contradict(context, lesson)?;
            }
        } else if is_mended && !lesson.feedback.passed_again && !lesson.sessions.contains(&actor.session) {
            lesson.feedback.passed_again = true;
            store.save(&mut lesson)?;
        }
    }
    Ok(())
}

/// A correction has done its part if the command then passes, or fails for something in the code.
fn watch_corrections(context: &mut Context, step: &Step) -> Result<()> {
    let is_in_the_code =
        |error: &Diagnostic| !error.is_about_command() && error.file.as_ref().or(error.test.as_ref()).is_some();
    let has_failed = step.status == Status::Failed && !step.diagnostics.first().is_some_and(is_in_the_code);
    let line = Key::of([&step.text]);
    for (_, Advised { advice, episode }) in context.thread.corrections.extract_if(.., |(own, _)| *own == line) {
        if has_failed {
            context.store.update(episode, |lesson| lesson.feedback.correction_failed = true)?;
        } else {
            context.store.settle_advice(advice, AdviceResult::Avoided)?;
        }
    }
    Ok(())
}

fn is_settled(context: &Context, precaution: &Precaution, step: &Step) -> Result<bool> {
    let Advised { advice, episode } = precaution.advised;
    if let Some((mark, added)) = &precaution.edit {
        if step
            .changes
            .iter()
            .any(|change| change.file == mark.file && change.removed == *added && !signature_of(change).eq(mark))
        {
            return context.store.settle_advice(advice, AdviceResult::Avoided).map(|()| true);
        }
        let was_checked = step.jobs.iter().any(|job| {
            matches!(job.effect, Effect::Check | Effect::Unknown)
                && precaution.program.split(' ').next() == Some(job.name())
        });
        if was_checked && step.status == Status::Passed {
            for lesson in context.store.find_ids(context.project, Lookup::Tried(&mark.file), 16)? {
                context.store.update(lesson, |lesson| {
                    lesson.tried.retain(|attempt| attempt.edit.as_ref().is_none_or(|edit| !edit.repeats(mark)))
                })?;
            }
        }
        return Ok(was_checked);
    }
    let is_such_work = |job: &&Job| job.tool() == precaution.program || job.start() == Some(&precaution.program);
    let Some(job) = step.jobs.iter().find(is_such_work) else { return Ok(false) };
    let Some(mut lesson) = context.store.episode(episode)? else { return Ok(true) };
    if std::mem::take(&mut lesson.feedback.idle) > 0 {
        context.store.save(&mut lesson)?;
    }
    let Some(change) = lesson.fix.and_then(|fix| fix.command) else { return Ok(true) };
    let is_working_form = {
        change.to.ends_with(&job.text())
            || !change.added.is_empty()
                && change.added.iter().all(|word| job.prefix.contains(word) || job.words.contains(word))
    };
    if is_working_form && step.status == Status::Passed {
        context.store.settle_advice(advice, AdviceResult::Avoided)?;
    }
    Ok(is_working_form || step.status == Status::Failed)
}
