//! How much has been learned.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use super::problem;
use crate::model::{EpisodeId, ProjectId, Standing};
use crate::recall::render;
use crate::rules::Cause;
use crate::store::Store;
use crate::support::clock::{Time, WEEK};
use crate::support::key::Key;

pub const WEEKS: usize = 8;

#[derive(Default, Serialize)]
pub struct Learning {
    pub episodes: u32,
    pub resolved: u32,
    pub unsolved: u32,
    pub tasks: u32,
    pub notes: u32,
    pub rules: u32,
    pub success_rate: Option<f32>,
    /// Oldest first; the last is the past seven days.
    pub episodes_a_week: [u32; WEEKS],
}

impl Learning {
    pub fn of(store: &Store, projects: &[ProjectId], now: Time) -> Result<Self> {
        let mut all = Self::default();
        for &project in projects {
            for (standing, count) in [
                (Standing::Resolved, &mut all.resolved),
                (Standing::Unsolved, &mut all.unsolved),
                (Standing::Task, &mut all.tasks),
            ] {
                *count += store.count(project, standing)?;
                for first_seen in store.first_seen_since(project, standing, now.minus(WEEKS as i64 * WEEK))? {
                    all.episodes_a_week[WEEKS - 1 - (now.since(first_seen).max(0) / WEEK) as usize] += 1;
                }
            }
            all.notes += store.count(project, Standing::Note)?;
            all.rules += store.count_rules(project)?;
        }
        let failures = all.resolved + all.unsolved;
        Ok(Self {
            episodes: failures + all.tasks,
            success_rate: (failures > 0).then(|| all.resolved as f32 / failures as f32),
            ..all
        })
    }

    pub fn chart(&self) -> String {
        let most = self.episodes_a_week.iter().max().copied().unwrap_or(0).max(1);
        self.episodes_a_week
            .iter()
            .map(|count| ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(count * 7).div_ceil(most) as usize])
            .collect()
    }
}

/// A failure that came up more than once, in any projects.
#[derive(Serialize)]
pub struct Repeated {
    pub error: String,
    pub times: u32,
    pub cure: String,
    /// The folders of those projects.
    pub projects: BTreeSet<String>,
}

/// Of the failures that have a proven cure.
pub fn most_repeated(store: &Store, limit: usize) -> Result<Vec<Repeated>> {
    #[derive(Default)]
    struct Tally {
        times: u32,
        projects: BTreeSet<ProjectId>,
        /// The best lesson, behind how often it worked.
        best: Option<(u32, EpisodeId)>,
    }
    let mut tallies: BTreeMap<Key, Tally> = BTreeMap::new();
    store.each_episode(None, |episode| {
        let Some(error) = episode.diagnostics.first().filter(|error| error.cause != Cause::Vague) else {
            return Ok(());
        };
        let tally = tallies.entry(error.key()).or_default();
        tally.times = tally.times.saturating_add(episode.occurrences);
        tally.projects.insert(episode.project);
        let is_cure =
            episode.sound_fix().is_some_and(|fix| fix.is_proven() && (!fix.is_guess || episode.sessions.len() > 1));
        tally.best = tally.best.max(is_cure.then_some((episode.occurrences, episode.id)));
        Ok(())
    })?;
    let mut tallies: Vec<Tally> = tallies.into_values().collect();
    // A fix that worked at few of the sightings is one cause's, and not the failure's.
    tallies.retain(|tally| {
        tally.times > 1 && tally.best.is_some_and(|(worked, _)| worked.saturating_mul(4) >= tally.times)
    });
    tallies.sort_by_key(|tally| std::cmp::Reverse((tally.times, tally.best)));
    let mut repeated = Vec::new();
    for Tally { times, projects, best } in tallies.into_iter().take(limit) {
        let Some(lesson) = store.episodes(best.map(|(_, id)| id))?.pop() else { continue };
        let projects = projects
            .into_iter()
            .map(|id| store.project(id).map(|row| row.root.unwrap_or(row.name)))
            .collect::<Result<_>>()?;
        repeated.push(Repeated { error: problem(&lesson), times, cure: render::gist(&lesson), projects });
    }
    Ok(repeated)
}
