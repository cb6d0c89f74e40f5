//! What keeps being true in a project, counted in sessions.

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Store;
use super::projects::Owner;
use crate::model::{Actor, ProjectId};
use crate::support::clock::Time;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fact {
    pub kind: String,
    pub value: String,
    pub sessions: u32,
    pub last_seen: Time,
    /// The file that it was imported from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
}

impl Store {
    /// An imported fact becomes the user's own, and keeps no more of its count than it takes to be told.
    pub fn note_fact(&self, owner: Owner, kind: &str, value: &str, actor: &Actor) -> Result<()> {
        let sql = "INSERT INTO facts VALUES (?1, ?2, ?3, 1, ?4, ?5, ?6, NULL) ON CONFLICT DO UPDATE
                   SET sessions = iif(origin IS NULL, sessions + 1, min(sessions + 1, 2)), session = ?4, at = max(at, ?5), origin = NULL
                   WHERE session != ?4";
        self.run(sql, params![owner.project, kind, value, actor.session, actor.at.0, owner.checkout]).map(drop)
    }

    /// False if it is known already. The user's own facts stay as they are.
    pub fn import_fact(&self, owner: Owner, fact: &Fact) -> Result<bool> {
        let key = params![owner.project, fact.kind, fact.value];
        let is_new =
            self.one::<i64>("SELECT 1 FROM facts WHERE project = ? AND kind = ? AND value = ?", key)?.is_none();
        let sql = "INSERT INTO facts VALUES (?1, ?2, ?3, ?4, 0, ?5, ?6, ?7) ON CONFLICT DO UPDATE
                   SET sessions = max(sessions, ?4), at = max(at, ?5) WHERE origin IS NOT NULL";
        let row =
            params![owner.project, fact.kind, fact.value, fact.sessions, fact.last_seen.0, owner.checkout, fact.origin];
        self.run(sql, row).map(|_| is_new)
    }

    pub fn drop_fact(&self, project: ProjectId, kind: &str, value: &str) -> Result<()> {
        self.run("DELETE FROM facts WHERE project = ? AND kind = ? AND value = ?", params![project, kind, value])
            .map(drop)
    }

    /// Those seen in most sessions first.
    pub fn facts(&self, project: ProjectId, min_sessions: u32) -> Result<Vec<Fact>> {
        let sql = "SELECT kind, value, sessions, at, origin FROM facts WHERE project = ? AND sessions >= ? ORDER BY sessions DESC, length(value), value";
        self.all(sql, params![project, min_sessions], |row| {
            Ok(Fact {
                kind: row.get(0)?,
                value: row.get(1)?,
                sessions: row.get(2)?,
                last_seen: Time(row.get(3)?),
                origin: row.get(4)?,
            })
        })
    }
}
