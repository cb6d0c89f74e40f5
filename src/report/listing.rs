//! What `show` lists of one project.

use std::cmp::Reverse;

use anyhow::Result;

use crate::guard::Guard;
use crate::model::{CommandChange, Episode, EpisodeKind, ProjectId, Standing};
use crate::recall::briefing::is_fit_for_a_rule;
use crate::recall::decay;
use crate::store::{Fact, ProjectRow, Store};
use crate::support::clock::Time;

/// How many of the latest records of a kind are weighed, if the limit is lower.
const WEIGHED: u32 = 100;

pub struct Listing {
    pub project: ProjectRow,
    pub facts: Vec<Fact>,
    /// The latest of every kind, notes first.
    pub latest: Vec<Episode>,
    /// All of them, oldest first.
    pub notes: Vec<Episode>,
    pub rules: Group,
    pub lessons: Group,
    pub unsolved: Group,
    pub tasks: u32,
}

/// The most useful first.
pub struct Group {
    pub episodes: Vec<Episode>,
    pub total: u32,
}

impl Listing {
    pub fn of(store: &Store, project: ProjectId, guard: &Guard, limit: u32, now: Time) -> Result<Self> {
        let recent = |standing| store.latest(project, standing, limit.max(WEIGHED));
        let (mut lessons, mut unsolved) = (recent(Standing::Resolved)?, recent(Standing::Unsolved)?);
        let mut notes = store.latest(project, Standing::Note, u32::MAX)?;
        let tasks = store.latest(project, Standing::Task, limit)?;
        let mut latest: Vec<&Episode> = [&notes, &lessons, &unsolved, &tasks].into_iter().flatten().collect();
        latest.sort_by_key(|episode| (episode.kind != EpisodeKind::Note, Reverse((episode.last_seen, episode.id))));
        let latest = latest.into_iter().take(limit as usize).cloned().collect();
        notes.sort_by_key(|note| (note.first_seen, note.id));

        let mut rules = store.ranked(project, Standing::Resolved, limit)?;
        rules.retain(|rule| is_fit_for_a_rule(rule, guard));
        lessons.retain(|lesson| lesson.confidence_label().is_none() || !is_fit_for_a_rule(lesson, guard));
        let recurring = store.ranked(project, Standing::Unsolved, limit)?;
        unsolved.retain(|failure| recurring.iter().all(|known| known.id != failure.id));
        unsolved.extend(recurring);
        let group = |mut episodes: Vec<Episode>, total| {
            episodes.sort_by(|a, b| usefulness(b, now).total_cmp(&usefulness(a, now)));
            episodes.truncate(limit as usize);
            Group { episodes, total }
        };
        let all_rules = store.count_rules(project)?;
        Ok(Self {
            project: store.project(project)?,
            facts: store.facts(project, 1)?,
            latest,
            notes,
            rules: group(rules, all_rules),
            lessons: group(lessons, store.count(project, Standing::Resolved)?.saturating_sub(all_rules)),
            unsolved: group(unsolved, store.count(project, Standing::Unsolved)?),
            tasks: store.count(project, Standing::Task)?,
        })
    }
}

/// How often it came up and helped, and how far its fix can be used as it is.
fn usefulness(episode: &Episode, now: Time) -> f32 {
    let soundness = match episode.sound_fix() {
        _ if episode.remark().is_some() => 4.0,
        Some(fix) if fix.is_proven() && !fix.is_guess => {
            if fix.edits.is_empty() && fix.command.as_ref().is_none_or(CommandChange::is_brief) { 2.0 } else { 1.0 }
        }
        _ => 0.4,
    };
    let uses = episode.sessions.len().max(1) as f32 + episode.feedback.helped as f32;
    soundness * uses * episode.importance() * decay(now.since(episode.last_seen))
}
