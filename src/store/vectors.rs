//! The semantic feature's own database: a vector for each episode, and each project's topics.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Result, ensure};
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};

use super::network::is_on_network;
use super::{LockWait, Store};
use crate::model::{Episode, EpisodeId, ProjectId};
use crate::support::clock::Time;
use crate::support::home::create_private_dir;
use crate::support::terms::dot;

const SCHEMA: &str = "
    PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS vectors (episode INTEGER, embedder TEXT, project, vector, PRIMARY KEY (embedder, episode));
    CREATE INDEX IF NOT EXISTS vectors_by_project ON vectors (embedder, project, episode);
    CREATE TABLE IF NOT EXISTS projects (project, embedder, indexed, topics, PRIMARY KEY (project, embedder));";

#[derive(Debug, Serialize, Deserialize)]
pub struct Topic {
    pub label: String,
    /// The most central first.
    pub members: Vec<EpisodeId>,
    pub last_seen: Time,
    pub centre: Vec<f32>,
    /// The cosine distance from the centre within which 95% of its members lie.
    pub radius: f32,
}

impl Topic {
    /// A query is worded unlike an error, so it may lie somewhat further out than the members do.
    pub fn holds(&self, vector: &[f32]) -> bool {
        1.0 - dot(&self.centre, vector) <= self.radius.max(0.4)
    }
}

/// The vectors of one embedder.
pub struct Vectors {
    store: Store,
    embedder: &'static str,
}

fn vector(row: &Row) -> Result<(EpisodeId, Vec<i8>)> {
    Ok((row.get(0)?, row.get_ref(1)?.as_blob()?.iter().map(|&byte| byte as i8).collect()))
}

impl Store {
    /// The episodes that are worth a vector, oldest first.
    pub fn settled_after(&self, id: EpisodeId, limit: u32) -> Result<Vec<Episode>> {
        let sql = "SELECT id FROM episodes NOT INDEXED WHERE id > ? AND outcome != 'unsolved' ORDER BY id LIMIT ?";
        self.episodes(self.all(sql, params![id, limit], |row| Ok(row.get(0)?))?)
    }

    pub fn episode_ids(&self) -> Result<HashSet<EpisodeId>> {
        Ok(self.all("SELECT id FROM episodes", [], |row| Ok(row.get(0)?))?.into_iter().collect())
    }
}

impl Vectors {
    pub fn open(folder: &Path, embedder: &'static str) -> Result<Self> {
        create_private_dir(folder)?;
        let db = Connection::open(folder.join("vectors.db"))?;
        db.busy_timeout(super::BRIEF_WAIT)?;
        db.pragma_update(None, "journal_mode", if is_on_network(folder) { "DELETE" } else { "WAL" })?;
        db.execute_batch(SCHEMA)?;
        Ok(Self { store: Store::new(db, None, LockWait::Brief, &Default::default()), embedder })
    }

    /// `result`, unless a damaged row was passed over on the way to it.
    pub fn all_read<T>(&self, result: T) -> Result<T> {
        self.store.ensure_all_was_read().map(|()| result)
    }

    pub fn check(&self) -> Result<()> {
        self.store.check_pages()
    }

    pub fn last(&self) -> Result<EpisodeId> {
        Ok(self.store.one("SELECT max(episode) FROM vectors WHERE embedder = ?", [self.embedder])?.unwrap_or_default())
    }

    /// Each is an episode, its project and its vector.
    pub fn add(&self, batch: &[(EpisodeId, ProjectId, Vec<i8>)]) -> Result<()> {
        self.store.write(|| {
            batch.iter().try_for_each(|(episode, project, vector)| {
                let bytes: Vec<u8> = vector.iter().map(|&value| value as u8).collect();
                self.store
                    .run("REPLACE INTO vectors VALUES (?, ?, ?, ?)", params![episode, self.embedder, project, bytes])
                    .map(drop)
            })
        })
    }

    pub fn after(&self, project: ProjectId, id: EpisodeId, limit: u32) -> Result<Vec<(EpisodeId, Vec<i8>)>> {
        let sql = "SELECT episode, vector FROM vectors WHERE embedder = ? AND project = ? AND episode > ? ORDER BY episode LIMIT ?";
        self.store.all(sql, params![self.embedder, project, id, limit], vector)
    }

    /// Oldest first.
    pub fn latest(&self, project: ProjectId, limit: u32) -> Result<Vec<(EpisodeId, Vec<i8>)>> {
        let sql = "SELECT * FROM (SELECT episode, vector FROM vectors WHERE embedder = ? AND project = ? ORDER BY episode DESC LIMIT ?) ORDER BY episode";
        self.store.all(sql, params![self.embedder, project, limit], vector)
    }

    /// The last episode in the project's HNSW index.
    pub fn indexed(&self, project: ProjectId) -> Result<EpisodeId> {
        Ok(self
            .store
            .one("SELECT indexed FROM projects WHERE project = ? AND embedder = ?", params![project, self.embedder])?
            .unwrap_or_default())
    }

    /// Runs `write_index` under this database's lock, so that it has one writer at a time.
    pub fn set_indexed(
        &self,
        project: ProjectId,
        last: EpisodeId,
        write_index: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let sql = "INSERT INTO projects VALUES (?1, ?2, ?3, NULL) ON CONFLICT DO UPDATE SET indexed = ?3";
        self.store
            .write(|| write_index().and_then(|()| self.store.run(sql, params![project, self.embedder, last]).map(drop)))
    }

    /// With the ids of the episodes that were clustered to find them.
    pub fn topics(&self, project: ProjectId) -> Result<(Vec<Topic>, RangeInclusive<EpisodeId>)> {
        let sql = "SELECT topics FROM projects WHERE project = ? AND embedder = ? AND topics IS NOT NULL";
        Ok(self
            .store
            .all(sql, params![project, self.embedder], |row| self.store.body(row, 0))?
            .pop()
            .unwrap_or((Vec::new(), EpisodeId::UNSAVED..=EpisodeId::UNSAVED)))
    }

    pub fn set_topics(&self, project: ProjectId, topics: &[Topic], clustered: RangeInclusive<EpisodeId>) -> Result<()> {
        let sql = "INSERT INTO projects VALUES (?1, ?2, 0, ?3) ON CONFLICT DO UPDATE SET topics = ?3";
        self.store.run(sql, params![project, self.embedder, serde_json::to_string(&(topics, clustered))?]).map(drop)
    }

    /// Erases, for every embedder, the vectors of all other episodes and their projects' topics. Returns those projects.
    pub fn retain(&self, episodes: &HashSet<EpisodeId>) -> Result<BTreeSet<ProjectId>> {
        let mut gone: Vec<(String, EpisodeId, ProjectId)> =
            self.store.all("SELECT embedder, episode, project FROM vectors", [], |row| {
                Ok((row.get(0)?, row.get(1)?, row.get(2)?))
            })?;
        gone.retain(|(_, episode, _)| !episodes.contains(episode));
        self.store.write(|| {
            gone.iter().try_for_each(|(embedder, episode, project)| {
                self.store.run("DELETE FROM vectors WHERE embedder = ? AND episode = ?", params![embedder, episode])?;
                self.store.run("DELETE FROM projects WHERE project = ?", [project]).map(drop)
            })
        })?;
        ensure!(self.store.vacuum()?, "another process is reading the vectors; run `forget` again");
        Ok(gone.into_iter().map(|(.., project)| project).collect())
    }
}
