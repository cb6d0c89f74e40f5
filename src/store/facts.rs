//! What keeps being true in a project, counted in sessions.

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::clock::Time;
use crate::episode::Id;
use crate::thread::Actor;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fact {
    pub kind: String,
    pub value: String,
    pub sessions: u32,
    pub last_seen: Time,
}

impl Store {
    pub fn note_fact(&self, project: Id, kind: &str, value: &str, actor: &Actor) -> Result<()> {
        let sql = "INSERT INTO facts VALUES (?1, ?2, ?3, 1, ?4, ?5) ON CONFLICT DO
                   UPDATE SET sessions = sessions + 1, session = ?4, at = max(at, ?5) WHERE session != ?4";
        self.run(sql, params![project, kind, value, actor.session, actor.at.0]).map(drop)
    }

    pub fn import_fact(&self, project: Id, fact: &Fact) -> Result<()> {
        let sql = "INSERT INTO facts VALUES (?1, ?2, ?3, ?4, 0, ?5) ON CONFLICT DO UPDATE SET sessions = max(sessions, ?4), at = max(at, ?5)";
        self.run(sql, params![project, fact.kind, fact.value, fact.sessions, fact.last_seen.0]).map(drop)
    }

    pub fn drop_fact(&self, project: Id, kind: &str, value: &str) -> Result<()> {
        self.run("DELETE FROM facts WHERE project = ? AND kind = ? AND value = ?", params![project, kind, value])
            .map(drop)
    }

    /// Those seen in most sessions first.
    pub fn facts(&self, project: Id, min_sessions: u32) -> Result<Vec<Fact>> {
        let sql = "SELECT kind, value, sessions, at FROM facts WHERE project = ? AND sessions >= ? ORDER BY sessions DESC, length(value), value";
        self.all(sql, params![project, min_sessions], |row| {
            Ok(Fact { kind: row.get(0)?, value: row.get(1)?, sessions: row.get(2)?, last_seen: Time(row.get(3)?) })
        })
    }
}
