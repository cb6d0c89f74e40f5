//! What was said to agents, and what was seen to come of it.

use anyhow::Result;
use rusqlite::params;
use serde::Serialize;

use super::Store;
use crate::clock::Time;
use crate::episode::Id;
use crate::thread::Actor;

#[derive(Clone, Copy, Debug)]
pub enum AdviceKind {
    Briefing,
    Prompt,
    Failure,
    Warning,
    Refusal,
    Watchdog,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AdviceResult {
    /// Followed at a failure, which then went away.
    Helped,
    /// Followed at a failure, which stayed.
    Misled,
    /// Followed before the failure could happen.
    Avoided,
}

#[derive(Debug, Default, Serialize)]
pub struct Impact {
    pub errors_avoided: u32,
    pub fixes_reused: u32,
    pub sessions_with_memory: u32,
    pub shown: u32,
    pub followed: u32,
    pub misled: u32,
    pub characters: i64,
}

impl Store {
    pub fn add_advice(
        &self,
        actor: &Actor,
        project: Id,
        kind: AdviceKind,
        episode: Option<Id>,
        chars: usize,
    ) -> Result<Id> {
        let row = params![project, actor.session, episode, format!("{kind:?}"), actor.at.0, chars as i64];
        self.run("INSERT INTO advice VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)", row)?;
        Ok(self.db.last_insert_rowid())
    }

    pub fn settle_advice(&self, advice: Id, result: AdviceResult) -> Result<()> {
        self.run("UPDATE advice SET result = ? WHERE id = ?", params![format!("{result:?}"), advice]).map(drop)
    }

    pub fn impact(&self, project: Option<Id>, since: Time) -> Result<Impact> {
        let sql = "SELECT count(*) FILTER (WHERE result = 'Avoided'), count(*) FILTER (WHERE result = 'Helped'), count(DISTINCT session),
                   count(*) FILTER (WHERE kind = 'Failure'), count(*) FILTER (WHERE result = 'Misled'), coalesce(sum(chars), 0)
                   FROM advice WHERE (?1 IS NULL OR project = ?1) AND at > ?2";
        let rows = self.all(sql, params![project, since.0], |row| {
            let (fixes_reused, misled) = (row.get(1)?, row.get(4)?);
            let (errors_avoided, sessions_with_memory, shown, characters) =
                (row.get(0)?, row.get(2)?, row.get(3)?, row.get(5)?);
            Ok(Impact {
                errors_avoided,
                fixes_reused,
                sessions_with_memory,
                shown,
                followed: fixes_reused + misled,
                misled,
                characters,
            })
        })?;
        Ok(rows.into_iter().next().unwrap_or_default())
    }

    pub fn most_reused(&self, project: Option<Id>) -> Result<Option<Id>> {
        let sql = "SELECT episode FROM advice WHERE result = 'Helped' AND (?1 IS NULL OR project = ?1)
                   AND episode IN (SELECT id FROM episodes) GROUP BY episode ORDER BY count(*) DESC LIMIT 1";
        self.one(sql, [project])
    }
}
