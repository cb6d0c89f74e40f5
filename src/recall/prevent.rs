//! Stops a known-bad action: one that went wrong in two earlier sessions, has not worked since, and has a confirmed
//! alternative.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Message;
use super::render::{self, CAVEAT, TAG, code, quoted};
use crate::learn::{Context, signature_of};
use crate::model::{Advised, EditSignature, Episode, PROJECT_ROOT, Precaution, ProjectId, Step};
use crate::rules::Rules;
use crate::shell::{Job, stages};
use crate::store::{AdviceKind, Lookup, Store};
use crate::support::key::Key;
use crate::support::text::file_name;

/// The lesson against a costly command, if there is one. It only reads, so that most calls take no lock.
pub fn costly_lesson(store: &Store, project: ProjectId, session: Key, jobs: &[Job]) -> Result<Option<Episode>> {
    for job in jobs {
        for lesson in store.find(project, Lookup::Failing(job), 4)? {
            let fix = lesson
                .fix
                .as_ref()
                .filter(|fix| !fix.bypass && !lesson.feedback.worked_since && !lesson.is_discredited());
            if !lesson.is_costly()
                || !lesson.job.as_ref().is_some_and(|failed| runs_alike(failed, job))
                || !fix.and_then(|fix| fix.command.as_ref()).is_some_and(|change| change.is_needed_by(job))
            {
                continue;
            }
            let same_cause = store.find(project, Lookup::Exact(lesson.diagnostics[0].fingerprint()), 12)?;
            let same_job =
                same_cause.iter().filter(|other| other.job.as_ref().is_some_and(|other| other.key() == job.key()));
            let sessions: BTreeSet<&Key> = same_job
                .chain([&lesson])
                .flat_map(|other| &other.sessions)
                .filter(|other| **other != session)
                .collect();
            if sessions.len() >= 2 {
                return Ok(Some(lesson));
            }
        }
    }
    Ok(None)
}

/// A new variable or wrapper may be the cure, and another folder is another package.
fn runs_alike(failed: &Job, job: &Job) -> bool {
    fn place(job: &Job) -> Option<&str> {
        job.dir
            .as_deref()
            .filter(|dir| ![".", PROJECT_ROOT].contains(dir))
            .map(|dir| file_name(dir.trim_end_matches('/')))
    }
    place(failed) == place(job) && job.prefix.iter().all(|word| failed.prefix.contains(word))
}

/// Once for each agent: sent again, the command goes through.
pub fn refuse(context: &mut Context, lesson: &Episode) -> Result<Option<Message>> {
    let (Some(job), Some(change)) = (&lesson.job, lesson.fix.as_ref().and_then(|fix| fix.command.as_ref())) else {
        return Ok(None);
    };
    if !context.thread.say_once(job.key().within("refused")) {
        return Ok(None);
    }
    let text = format!(
        "{TAG} Not run: in earlier sessions this command hung or failed slowly (#{}{}). Send it again to run it anyway. {CAVEAT}{}\n  command: {}\n  error: {}\n  {}: {} ({})",
        lesson.id,
        render::origin(lesson),
        render::remark(lesson).map(|remark| format!("\n  {remark}")).unwrap_or_default(),
        code(&job.text(), 200),
        quoted(lesson.headline(), 160),
        lesson.fix.as_ref().map_or("", render::outcome),
        code(&render::with_root(&change.to, &context.actor.project.root), 200),
        render::difference(change),
    );
    take_precaution(context, AdviceKind::Refusal, lesson, None, &text)?;
    Ok(Some(Message { text, notice: render::notice("refused a command that hangs, by", lesson) }))
}

/// At most one, as soon as the edit is made.
pub fn warn(context: &mut Context, step: &Step) -> Result<Option<Message>> {
    for change in &step.changes {
        let mark = signature_of(change);
        let lessons = context.store.find(context.project, Lookup::Tried(&change.file), 8)?;
        let repeats = |lesson: &Episode| {
            lesson.tried.iter().find(|attempt| attempt.edit.as_ref().is_some_and(|edit| edit.repeats(&mark))).cloned()
        };
        let sessions: BTreeSet<Key> = lessons
            .iter()
            .filter_map(repeats)
            .flat_map(|attempt| attempt.sessions)
            .filter(|session| *session != context.actor.session)
            .collect();
        let lesson =
            lessons.iter().find(|lesson| repeats(lesson).is_some() && lesson.told_fix().is_some_and(|fix| !fix.bypass));
        let Some(lesson) = lesson.filter(|_| sessions.len() >= 2) else { continue };
        if !context.thread.say_once(Key::of([
            "warned",
            &mark.file,
            &mark.intent,
            mark.symbol.as_deref().unwrap_or_default(),
        ])) {
            continue;
        }
        let mut text = format!(
            "{TAG} An edit like this was taken back in {} earlier sessions (#{}{}). {CAVEAT}\n",
            sessions.len(),
            lesson.id,
            render::origin(lesson)
        );
        let tried = repeats(lesson).map(|attempt| format!("did not work: {}", render::attempt(&attempt)));
        let fix = lesson.fix.iter().flat_map(|fix| render::fix_lines(fix, Some(&context.actor.project.root)));
        for line in render::remark(lesson)
            .into_iter()
            .chain(tried)
            .chain([format!("error then: {}", quoted(lesson.headline(), 160))])
            .chain(fix)
            .take(7)
        {
            if text.chars().count() + line.chars().count() < 800 {
                text += &format!("  {line}\n");
            }
        }
        take_precaution(context, AdviceKind::Warning, lesson, Some((mark, change.added)), &text)?;
        return Ok(Some(Message { text, notice: render::notice("warned of an edit, by", lesson) }));
    }
    Ok(None)
}

fn take_precaution(
    context: &mut Context,
    kind: AdviceKind,
    lesson: &Episode,
    edit: Option<(EditSignature, u32)>,
    text: &str,
) -> Result<()> {
    let advice =
        context.store.add_advice(context.actor, context.project, kind, Some(lesson.id), text.chars().count())?;
    // One failure avoided counts once, however often it was warned of.
    context.thread.precautions.retain(|precaution| precaution.advised.episode != lesson.id);
    context.thread.precautions.push(Precaution {
        advised: Advised { advice, episode: lesson.id },
        edit,
        program: working_program(lesson, context.rules),
    });
    Ok(())
}

fn working_program(lesson: &Episode, rules: &Rules) -> String {
    let proof = lesson.fix.as_ref().and_then(|fix| stages(&fix.proof, rules).pop());
    proof.map_or_else(String::new, |stage| stage.job.tool())
}
