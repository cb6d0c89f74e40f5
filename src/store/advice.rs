//! What was said to agents, and what was seen to come of it.

use anyhow::Result;
use rusqlite::params;
use serde::Serialize;

use super::Store;
use crate::model::{Actor, AdviceId, EpisodeId, ProjectId};
use crate::support::clock::Time;

#[derive(Clone, Copy, Debug)]
pub enum AdviceKind {
    Briefing,
    Prompt,
    Failure,
    Warning,
    Refusal,
    Watchdog,
    Correction,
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

impl AdviceKind {
    /// As it is stored.
    fn name(self) -> &'static str {
        match self {
            Self::Briefing => "Briefing",
            Self::Prompt => "Prompt",
            Self::Failure => "Failure",
            Self::Warning => "Warning",
            Self::Refusal => "Refusal",
            Self::Watchdog => "Watchdog",
            Self::Correction => "Correction",
        }
    }
}

impl AdviceResult {
    /// As it is stored.
    fn name(self) -> &'static str {
        match self {
            Self::Helped => "Helped",
            Self::Misled => "Misled",
            Self::Avoided => "Avoided",
        }
    }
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
    pub corrections: u32,
}

impl Store {
    pub fn add_advice(
        &self,
        actor: &Actor,
        project: ProjectId,
        kind: AdviceKind,
        episode: Option<EpisodeId>,
        chars: usize,
    ) -> Result<AdviceId> {
        let row = params![project, actor.session, episode, kind.name(), actor.at.0, chars as i64];
        self.run("INSERT INTO advice VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)", row)?;
        Ok(AdviceId(self.db.last_insert_rowid()))
    }

    pub fn settle_advice(&self, advice: AdviceId, result: AdviceResult) -> Result<()> {
        self.run("UPDATE advice SET result = ? WHERE id = ?", params![result.name(), advice]).map(drop)
    }

    pub fn impact(&self, project: Option<ProjectId>, since: Time) -> Result<Impact> {
        let sql = "SELECT count(*) FILTER (WHERE result = 'Avoided'), count(*) FILTER (WHERE result = 'Helped'), count(DISTINCT session),
                   count(*) FILTER (WHERE kind = 'Failure'), count(*) FILTER (WHERE result = 'Misled'), coalesce(sum(chars), 0),
                   count(*) FILTER (WHERE kind = 'Correction' AND chars > 0)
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
                corrections: row.get(6)?,
            })
        })?;
        Ok(rows.into_iter().next().unwrap_or_default())
    }

    pub fn most_reused(&self, project: Option<ProjectId>) -> Result<Option<EpisodeId>> {
        let sql = "SELECT episode FROM advice WHERE result = 'Helped' AND (?1 IS NULL OR project = ?1)
                   AND episode IN (SELECT id FROM episodes) GROUP BY episode ORDER BY count(*) DESC LIMIT 1";
        self.one(sql, [project])
    }
}
