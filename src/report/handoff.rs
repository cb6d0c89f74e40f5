//! A summary of the latest work, for the next agent or person.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::model::{Change, EpisodeKind, OpenFailure, ProjectId, Status, StepId, StepKind};
use crate::recall::render::{self, code, quoted};
use crate::rules::{Cause, Effect};
use crate::store::{Activity, Store};
use crate::support::add_new;
use crate::support::clock::{DAY, Time};
use crate::support::key::Key;

/// Where the last stretch of work in a project stands.
#[derive(Debug, Default, Serialize)]
pub struct Handoff {
    pub goal: Option<String>,
    pub last_active: Option<Time>,
    pub files_changed: Vec<String>,
    pub checks: Vec<CheckState>,
    pub open_failures: Vec<StillFailing>,
}

#[derive(Debug, Serialize)]
pub struct CheckState {
    pub command: String,
    pub status: Status,
    /// No file was changed after it.
    pub fresh: bool,
}

#[derive(Debug, Serialize)]
pub struct StillFailing {
    pub command: String,
    pub error: String,
    pub tried: Vec<String>,
}

impl Handoff {
    pub fn of(store: &Store, project: ProjectId) -> Result<Self> {
        let mut steps = store.activity(Some(project), None, StepId::FIRST, 400)?;
        let Some(last) = steps.last() else { return Ok(Self::default()) };
        let mut handoff = Self { last_active: Some(last.at), ..Self::default() };
        // The latest session that did any work, and whatever ran beside it, such as its sub-agents.
        let worker = steps.iter().rfind(|activity| activity.step.kind != StepKind::Prompt).unwrap_or(last);
        let is_prompted = |thread: Key| {
            steps.iter().any(|activity| activity.thread == thread && activity.step.kind == StepKind::Prompt)
        };
        let main = steps
            .iter()
            .rev()
            .find(|activity| activity.id <= worker.id && is_prompted(activity.thread))
            .unwrap_or(worker)
            .thread;
        let (began, ended) =
            (steps.iter().find(|activity| activity.thread == main).map_or(StepId::FIRST, |first| first.id), worker.at);
        steps.retain(|activity| activity.id >= began && ended.since(activity.at) < 2 * DAY);
        handoff.goal = Some(store.thread(main)?.title).filter(|title| !title.is_empty());

        // Keyed without wrappers and variables, so that a corrected form takes the place of the one that failed.
        let mut checks: BTreeMap<&[String], (StepId, String, Status)> = BTreeMap::new();
        let last_work =
            steps.iter().rfind(|activity| activity.step.jobs.iter().any(|job| !job.only_looks())).map(|last| last.id);
        let (mut last_change, mut threads) = (StepId::FIRST, Vec::new());
        for Activity { id, step, thread, .. } in &steps {
            last_change = if step.changes.iter().any(Change::touches_files) { *id } else { last_change };
            add_new(&mut handoff.files_changed, &step.project_files(), 20);
            add_new(&mut threads, &[*thread], 8);
            for (at, job) in step.jobs.iter().enumerate().take(step.culprit.map_or(usize::MAX, |culprit| culprit + 1)) {
                let has_failed = step.culprit == Some(at) || checks.contains_key(&job.words[..]);
                let never_ran = step.diagnostics.first().is_some_and(|error| error.cause == Cause::Invocation);
                if step.culprit == Some(at) && never_ran && Some(*id) != last_work {
                    continue;
                }
                if job.effect == Effect::Check
                    || job.effect == Effect::Unknown && has_failed && !job.runs_inline_script()
                {
                    let is_earlier = step.culprit.is_some_and(|culprit| at < culprit);
                    checks
                        .insert(&job.words, (*id, job.text(), if is_earlier { Status::Unclear } else { step.status }));
                }
            }
        }
        let mut checks: Vec<_> = checks.into_values().collect();
        checks.sort_by_key(|(id, ..)| std::cmp::Reverse(*id));
        let state = |(id, command, status)| CheckState { command, status, fresh: id >= last_change };
        handoff.checks = checks.into_iter().take(6).map(state).collect();

        for thread in threads {
            for open in store
                .thread(thread)?
                .open
                .into_iter()
                .filter(|open| open.project == project && open.learned.is_none() && !is_abandoned(open))
            {
                let Some(episode) =
                    store.episodes(open.unsolved)?.pop().filter(|episode| episode.kind == EpisodeKind::Failure)
                else {
                    continue;
                };
                let tried = episode.tried.into_iter().map(|attempt| attempt.text).collect();
                handoff.open_failures.push(StillFailing { command: open.line, error: open.diagnostic.line(), tried });
            }
        }
        handoff.open_failures.drain(..handoff.open_failures.len().saturating_sub(5));
        Ok(handoff)
    }

    pub fn text(&self, now: Time) -> String {
        let Some(last_active) = self.last_active else { return "No work is recorded in this project yet.".into() };
        let mut lines = vec![format!("Handoff, last active {}. {}", last_active.ago(now), render::CAVEAT)];
        lines.extend(self.goal.iter().map(|goal| format!("Goal: {}", quoted(goal, 120))));
        let files: Vec<String> = self.files_changed.iter().map(|file| code(file, 120)).collect();
        lines.push(format!("Files changed: {}", if files.is_empty() { "none".into() } else { files.join(", ") }));
        for check in &self.checks {
            let result = match check.status {
                Status::Passed => "passed",
                Status::Failed => "failed",
                Status::Unclear | Status::Unproven => "ran, with no clear result",
            };
            lines.push(format!(
                "Check: {} {result} ({})",
                code(&check.command, 120),
                if check.fresh { "fresh" } else { "stale: files changed since" }
            ));
        }
        for failure in &self.open_failures {
            lines.push(format!("Still failing: {} with {}", code(&failure.command, 120), quoted(&failure.error, 200)));
            lines.extend(failure.tried.iter().map(|tried| format!("  tried: {}", quoted(tried, 140))));
        }
        lines.join("\n")
    }
}

/// The agent went on to other work. A red check stays red whatever else is done, but a command that could not start, or
/// one that was only tried, is no part of the work that is left.
fn is_abandoned(open: &OpenFailure) -> bool {
    let is_check = open.jobs.iter().any(|job| job.effect == Effect::Check);
    open.tries > 0 && open.diagnostic.cause == Cause::Invocation || open.tries >= 3 && !is_check
}
