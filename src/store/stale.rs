//! What the index has not caught up with. Writing the index takes as long as ten hooks, so changed episodes wait here,
//! with their hashed terms, until there are enough of them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rusqlite::params;

use super::Store;
use crate::model::{Episode, EpisodeId, ProjectId};
use crate::support::key::quick_hash;
use crate::support::terms::terms;

/// Fewer changes than this are cheaper to read at each query than to index.
const WORTH_INDEXING: u32 = 96;
const UNKNOWN_PROPOSED: usize = 24;

/// Hashed with the project, so that the index holds no text, and a query needs no filter.
pub fn token(project: ProjectId, term: &str) -> u32 {
    quick_hash(project.0.to_le_bytes().into_iter().chain(term.bytes()))
}

pub fn tokens(episode: &Episode) -> impl Iterator<Item = u32> {
    terms(&episode.searchable_text()).into_iter().map(|term| token(episode.project, &term))
}

impl Store {
    /// `episode` is `None` once it is deleted.
    pub(super) fn mark_stale(&self, id: EpisodeId, episode: Option<&Episode>) -> Result<()> {
        let terms: Vec<u8> = episode.into_iter().flat_map(tokens).flat_map(u32::to_le_bytes).collect();
        self.run("INSERT INTO stale (episode, terms) VALUES (?, ?)", params![id, terms]).map(drop)
    }

    pub(super) fn count_stale(&self, up_to: u32) -> Result<u32> {
        Ok(self.one("SELECT count(*) FROM (SELECT 1 FROM stale LIMIT ?)", [up_to])?.unwrap_or(0))
    }

    /// Some may be of text that has been erased since.
    pub(super) fn drop_stale_terms(&self) -> Result<()> {
        self.write(|| self.run("UPDATE stale SET terms = 'unknown' WHERE terms != 'unknown'", [])).map(drop)
    }

    /// Also if the terms of some are unknown, since only the latest of those are proposed.
    pub(super) fn is_worth_indexing(&self) -> Result<bool> {
        Ok(self.count_stale(WORTH_INDEXING)? == WORTH_INDEXING
            || self.one::<bool>("SELECT true FROM stale WHERE terms = 'unknown' LIMIT 1", [])?.is_some())
    }

    /// Those that hold most of `wanted`, where a term that few hold counts most; then those whose terms are unknown.
    pub(super) fn propose_stale(&self, wanted: &BTreeSet<u32>, limit: usize) -> Result<Vec<EpisodeId>> {
        let held = |terms: &[u8]| {
            let own = terms.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
            BTreeSet::from_iter(own.filter(|token| wanted.contains(token)))
        };
        let sql = "SELECT episode, terms FROM stale ORDER BY id DESC LIMIT ?";
        let rows = self.all(sql, [4 * WORTH_INDEXING], |row| {
            Ok((row.get::<_, EpisodeId>(0)?, row.get_ref(1)?.as_blob().ok().map(held)))
        })?;
        let mut seen = BTreeSet::new();
        let (mut holders, mut found, mut unknown) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (id, held) in rows.into_iter().filter(|(id, _)| seen.insert(*id)) {
            match held {
                Some(held) if held.is_empty() => {}
                Some(held) => {
                    held.iter().for_each(|&token| *holders.entry(token).or_insert(0) += 1);
                    found.push((id, held));
                }
                None => unknown.push(id),
            }
        }
        found.sort_by_cached_key(|(_, held)| -held.iter().map(|token| 1000 / holders[token]).sum::<i32>());
        Ok(found.into_iter().map(|(id, _)| id).take(limit).chain(unknown.into_iter().take(UNKNOWN_PROPOSED)).collect())
    }
}
