//! What `show` lists of one project.

use anyhow::Result;

use crate::guard::Guard;
use crate::model::{Episode, EpisodeKind, ProjectId, Standing};
use crate::recall::briefing::is_fit_for_a_rule;
use crate::store::{Fact, Store};

pub struct Listing {
    pub name: String,
    pub root: String,
    pub rules: Vec<Episode>,
    pub facts: Vec<Fact>,
    pub episodes: Vec<Episode>,
    pub total: u32,
}

impl Listing {
    pub fn of(store: &Store, project: ProjectId, guard: &Guard, limit: u32) -> Result<Self> {
        let (mut episodes, mut total) = (Vec::new(), 0);
        for standing in [Standing::Note, Standing::Resolved, Standing::Unsolved, Standing::Task] {
            episodes.extend(store.latest(project, standing, limit)?);
            total += store.count(project, standing)?;
        }
        episodes.sort_by_key(|episode| {
            (episode.kind != EpisodeKind::Note, std::cmp::Reverse((episode.last_seen, episode.id)))
        });
        episodes.truncate(limit as usize);
        let (row, mut rules, facts) = (
            store.project(project)?,
            store.ranked(project, Standing::Resolved, limit.min(15))?,
            store.facts(project, 1)?,
        );
        rules.retain(|rule| is_fit_for_a_rule(rule, guard));
        Ok(Self { name: row.name, root: row.root.unwrap_or_default(), rules, facts, episodes, total })
    }
}
