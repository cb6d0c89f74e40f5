//! How much has been learned.

use anyhow::Result;
use serde::Serialize;

use crate::model::{ProjectId, Standing};
use crate::store::Store;
use crate::support::clock::{Time, WEEK};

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
