//! Stores failures and their fixes. The same lesson met again is one more occurrence of one record.

use anyhow::Result;

use super::attempts::attempts;
use super::{Context, feedback};
use crate::model::{
    Actor, Cost, Effort, Episode, EpisodeId, EpisodeKind, Fix, FixKind, MAX_SESSIONS, OpenFailure, Recorded, Running,
    StepKind,
};
use crate::rules::Cause;
use crate::shell::{Job, Link};
use crate::store::{AdviceKind, Lookup, Store};
use crate::support::add_new;
use crate::support::key::Key;

/// A longer wait between two steps was the user's, and no work on the failure.
const LONGEST_GAP: i64 = 5 * 60_000;

/// The lessons that one run proves. Diagnostics of one failure that share a fix are one lesson.
#[derive(Default)]
pub struct Batch(Vec<(Episode, Vec<OpenFailure>)>);

fn episode_of(open: &OpenFailure, job: Job, uid: Key, actor: &Actor) -> Episode {
    let cost = Cost {
        failed_runs: open.failed_runs,
        millis_to_fix: actor.at.since(open.opened).max(0) as u64,
        millis_to_fail: open.millis_to_fail,
    };
    let diagnostics = [&open.diagnostic].into_iter().chain(&open.beside).cloned().collect();
    Episode {
        job: Some(Job { link: Link::Then, unkept: 0, ..job }),
        diagnostics,
        sessions: vec![actor.session],
        cost,
        ..Episode::new(open.project, EpisodeKind::Failure, uid, actor.at)
    }
}

impl Batch {
    pub fn add(&mut self, open: OpenFailure, failed: Job, fix: Fix, history: &[Recorded], actor: &Actor) {
        let files = fix.edits.iter().map(|edit| edit.file.clone());
        let uid = Key::of(
            [open.diagnostic.key().to_string()]
                .into_iter()
                .chain(fix.texts())
                .chain(files)
                .chain(fix.partial.then(|| "partial".into()))
                .chain(fix.left_sandbox.then(|| "sandbox".into())),
        );
        let tried = attempts(&open, history, true, actor.session);
        let since = &history[history.partition_point(|past| past.id < open.first_step)..];
        let gaps = since.windows(2).map(|pair| pair[1].id.time().since(pair[0].id.time()).clamp(0, LONGEST_GAP));
        let steps = since.iter().skip(1).filter(|past| past.step.kind != StepKind::Prompt).count() as u32;
        let first_effort = Some(Effort { steps, millis: gaps.sum::<i64>() as u32 });
        let episode = Episode { fix: Some(fix), tried, first_effort, ..episode_of(&open, failed, uid, actor) };
        match self.0.iter_mut().find(|(known, _)| known.fix == episode.fix) {
            Some((known, opens)) => {
                known.absorb(&episode);
                opens.push(open);
            }
            None => self.0.push((episode, vec![open])),
        }
    }

    /// Returns the failures that a run only got past: they stay open, in case they come back.
    pub fn save(self, context: &mut Context) -> Result<Vec<OpenFailure>> {
        let mut unsettled = Vec::new();
        for (mut episode, opens) in self.0 {
            leave_out_retired(context.store, &mut episode)?;
            let fix = episode.fix.clone().unwrap_or_default();
            (episode.title, episode.checkout) = (context.thread.title.clone(), context.checkout);
            for open in &opens {
                feedback::fixed(context, open, &fix)?;
                if let Some(unsolved) = open.unsolved {
                    withdraw(context, unsolved)?;
                }
            }
            let beside = episode.diagnostics[1..].to_vec();
            let lesson = merge(context.store, episode)?;
            // This agent knows what it has just done.
            context.thread.say_once(lesson.uid);
            let is_hang = |running: &&mut Running| fix.is_proven() && opens[0].last_step == running.step;
            context.thread.running.iter_mut().filter(is_hang).for_each(|running| running.lesson = Some(lesson.id));
            let first = opens.into_iter().next().filter(|_| !fix.is_proven());
            unsettled.extend(first.map(|open| OpenFailure {
                beside,
                learned: Some(lesson.id),
                unsolved: None,
                advised: Vec::new(),
                ..open
            }));
        }
        Ok(unsettled)
    }
}

/// A set-up that was called wrong is no part of another fix for that failure.
fn leave_out_retired(store: &Store, episode: &mut Episode) -> Result<()> {
    let Some(fix) = episode.fix.as_mut().filter(|fix| !fix.setup.is_empty()) else { return Ok(()) };
    let known = store.find(episode.project, Lookup::Exact(episode.diagnostics[0].fingerprint()), 12)?;
    let retired = known.iter().filter(|lesson| lesson.is_retired()).flat_map(|lesson| &lesson.fix);
    let mut rest = fix.clone();
    rest.setup.retain(|command| !retired.clone().any(|fix| fix.setup.contains(command)));
    if rest.kind() != FixKind::Retry {
        *fix = rest;
    }
    Ok(())
}

/// Takes back this session's occurrence.
pub fn withdraw(context: &Context, id: EpisodeId) -> Result<()> {
    let session = context.actor.session;
    context.store.update(id, |episode| {
        episode.occurrences -= 1;
        episode.sessions.retain(|known| *known != session);
        episode.tried.retain(|attempt| attempt.sessions != [session]);
    })
}

/// Adds a new occurrence to the record that already tells the same, or else saves it as a new one.
pub fn merge(store: &Store, mut episode: Episode) -> Result<Episode> {
    if let Some(known) = twin(store, &episode)? {
        let is_newer = episode.last_seen >= known.last_seen;
        // A note that the user writes is theirs, even if a teammate's says the same.
        let origin = known.origin.clone().filter(|_| episode.kind != EpisodeKind::Note);
        let identity = (known.id, known.uid, origin);
        // The newest example is the likeliest to fit the code as it is now, unless it is less proven, longer, or
        // only nearly the same: a chain of near matches would drift.
        let is_weaker = episode.fix.as_ref().zip(known.fix.as_ref()).is_some_and(|(new, old)| {
            !new.is_proven() && old.is_proven() || new.texts().count() > old.texts().count() || new.gist() != old.gist()
        });
        let (mut kept, other) =
            if is_newer && !is_weaker && known.amendment.is_none() { (episode, known) } else { (known, episode) };
        let sessions = std::mem::take(&mut kept.sessions);
        kept.merge(&other);
        add_new(&mut kept.sessions, &sessions, MAX_SESSIONS);
        (kept.id, kept.uid, kept.origin) = identity;
        kept.feedback.worked_since &= !is_newer;
        episode = kept;
    }
    store.save(&mut episode)?;
    Ok(episode)
}

/// The record that tells the same lesson.
pub fn twin(store: &Store, episode: &Episode) -> Result<Option<Episode>> {
    let mut candidates = store.find(episode.project, Lookup::Uid(episode.uid), 2)?;
    candidates.retain(|known| known.kind == episode.kind);
    let Some(fix) = episode.fix.as_ref().filter(|_| candidates.is_empty()) else { return Ok(candidates.pop()) };
    for diagnostic in episode.diagnostics.iter().take(3) {
        let print = diagnostic.fingerprint();
        candidates.extend(store.find(episode.project, Lookup::Exact(print), 12)?);
        if !matches!(diagnostic.cause, Cause::Name | Cause::Assertion | Cause::Timeout)
            && fix.kind() != FixKind::Retry
            && print.words.len() >= 3
        {
            candidates.extend(store.find(episode.project, Lookup::Shape(print), 12)?);
        }
    }
    // Any command can hang, so a timeout is the same failure only in the same job.
    let same_job = |known: &Episode| {
        episode.diagnostics[0].cause != Cause::Timeout
            || known.job.as_ref().map(Job::key) == episode.job.as_ref().map(Job::key)
    };
    // A retired fix is not learned again under a weaker proof, or in other words.
    let is_same = |known: &Episode| {
        let is_revived = |old: &Fix| known.is_retired() && old.is_followed_by(fix) && fix.is_followed_by(old);
        known.fix.as_ref().is_some_and(|old| old.agrees_with(fix) || is_revived(old))
    };
    // `mise x hk --` is no way to run `shellcheck`.
    let names = episode.diagnostics.iter().flat_map(|error| &error.fingerprint().names);
    let own_names: Vec<&String> =
        names.filter(|name| fix.command.iter().any(|change| change.added.contains(name))).collect();
    let has_its_names =
        |known: &Episode| known.fix.iter().all(|old| own_names.iter().all(|name| old.gist().contains(*name)));
    Ok(candidates.into_iter().find(|known| same_job(known) && is_same(known) && has_its_names(known)))
}

/// A path that was guessed wrong while looking around is not worth a record.
pub fn note_unsolved(context: &Context, open: &OpenFailure) -> Result<Option<EpisodeId>> {
    let Some(job) = open.jobs.last().filter(|job| !job.only_looks()) else { return Ok(None) };
    let uid =
        open.diagnostic.key().within(if open.diagnostic.cause == Cause::Timeout { job.name() } else { "unsolved" });
    let episode = Episode {
        title: context.thread.title.clone(),
        checkout: context.checkout,
        ..episode_of(open, job.clone(), uid, context.actor)
    };
    Ok(Some(merge(context.store, episode)?.id))
}

/// Counts a failure that an earlier session met too.
pub fn note_repeat(context: &Context, open: &OpenFailure) -> Result<()> {
    let Context { store, actor, project, .. } = *context;
    let known = store.find(project, Lookup::Exact(open.diagnostic.fingerprint()), 3)?;
    let is_earlier = |lesson: &Episode| lesson.sessions.iter().any(|session| *session != actor.session);
    if open.diagnostic.cause != Cause::Vague && known.iter().any(is_earlier) {
        store.add_advice(
            actor,
            project,
            if actor.live { AdviceKind::Repeat } else { AdviceKind::PastRepeat },
            None,
            0,
        )?;
    }
    Ok(())
}

pub fn note_attempts(context: &Context, open: &OpenFailure, history: &[Recorded]) -> Result<()> {
    let Some(unsolved) = open.unsolved else { return Ok(()) };
    let tried = attempts(open, history, false, context.actor.session);
    let again = Episode { tried, ..episode_of(open, Job::default(), Key::default(), context.actor) };
    context.store.update(unsolved, |episode| episode.absorb(&again))
}
