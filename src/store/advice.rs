//! What was said to agents, and what was seen to come of it.

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::{from_value, json};

use super::Store;
use crate::model::{Actor, AdviceId, EpisodeId, ProjectId};
use crate::support::clock::Time;
use crate::support::key::Key;

/// The names of the variants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AdviceKind {
    Briefing,
    Prompt,
    Failure,
    Warning,
    Refusal,
    Watchdog,
    Correction,
    /// A note, at an error or an edit.
    Note,
    Guard,
    /// Nothing was said: a failure of an earlier session came back, as a hook or a transcript showed.
    Repeat,
    PastRepeat,
}

/// The names of the variants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AdviceResult {
    /// Followed at a failure, which then went away.
    Helped,
    /// Followed at a failure, which stayed.
    Misled,
    /// Followed before the failure could happen.
    Avoided,
}

/// One piece of advice, without its text, which is not kept.
#[derive(Debug, Serialize)]
pub struct Told {
    #[serde(skip)]
    pub id: AdviceId,
    pub at: Time,
    #[serde(skip)]
    pub thread: Key,
    #[serde(skip)]
    pub client: String,
    pub kind: AdviceKind,
    pub episode: Option<EpisodeId>,
    pub result: Option<AdviceResult>,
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
    pub repeats_met: u32,
    pub repeats_answered: u32,
    pub repeats_in_transcripts: u32,
    /// What the failures that were answered or headed off cost when they were first met.
    pub steps_at_first: i64,
    pub millis_at_first: i64,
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
        let kind = json!(kind);
        let row = params![
            project,
            actor.session,
            episode,
            kind.as_str(),
            actor.at.0,
            chars as i64,
            actor.thread,
            actor.client
        ];
        self.run("INSERT INTO advice VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, ?, ?)", row)?;
        Ok(AdviceId(self.db.last_insert_rowid()))
    }

    pub fn settle_advice(&self, advice: AdviceId, result: AdviceResult) -> Result<()> {
        self.run("UPDATE advice SET result = ? WHERE id = ?", params![json!(result).as_str(), advice]).map(drop)
    }

    /// The last `limit` pieces after `after`, oldest first.
    pub fn told(
        &self,
        project: Option<ProjectId>,
        client: Option<&str>,
        after: AdviceId,
        limit: u32,
    ) -> Result<Vec<Told>> {
        let sql = "SELECT id, at, thread, client, kind, episode, result FROM advice WHERE id > ?1 AND (?2 IS NULL OR project = ?2)
                   AND client = coalesce(?3, client) AND kind NOT LIKE '%Repeat' ORDER BY id DESC LIMIT ?4";
        let mut told = self.all(sql, params![after, project, client, limit], |row| {
            let name = |column| Ok::<_, anyhow::Error>(json!(row.get::<_, Option<String>>(column)?));
            let (kind, result) = (from_value(name(4)?)?, from_value(name(6)?)?);
            Ok(Told {
                id: row.get(0)?,
                at: Time(row.get(1)?),
                thread: row.get(2)?,
                client: row.get(3)?,
                kind,
                episode: row.get(5)?,
                result,
            })
        })?;
        told.reverse();
        Ok(told)
    }

    /// The lessons that were told in one millisecond answered one failure.
    pub fn impact(&self, project: Option<ProjectId>, since: Time) -> Result<Impact> {
        let sql = "WITH own AS NOT MATERIALIZED (SELECT * FROM advice WHERE (?1 IS NULL OR project = ?1) AND at > ?2),
                   spared AS (SELECT min(id), episode FROM own WHERE kind = 'Failure' GROUP BY at
                              UNION ALL SELECT id, episode FROM own WHERE result = 'Avoided'),
                   efforts AS (SELECT times * (body ->> '$.first_effort.steps') AS steps, times * (body ->> '$.first_effort.millis') AS millis
                               FROM (SELECT episode, count(*) AS times FROM spared GROUP BY episode) JOIN episodes ON id = episode
                               WHERE json_valid(body))
                   SELECT count(*) FILTER (WHERE result = 'Avoided'), count(*) FILTER (WHERE result = 'Helped'),
                   count(DISTINCT session) FILTER (WHERE chars > 0), count(*) FILTER (WHERE kind = 'Failure'),
                   count(*) FILTER (WHERE result = 'Misled'), coalesce(sum(chars), 0), count(*) FILTER (WHERE kind = 'Correction' AND chars > 0),
                   count(DISTINCT at) FILTER (WHERE kind IN ('Failure', 'Repeat')), count(DISTINCT at) FILTER (WHERE kind = 'Failure'),
                   count(*) FILTER (WHERE kind = 'PastRepeat'), (SELECT coalesce(sum(steps), 0) FROM efforts),
                   (SELECT coalesce(sum(millis), 0) FROM efforts) FROM own";
        let rows = self.all(sql, params![project, since.0], |row| {
            let (fixes_reused, misled) = (row.get(1)?, row.get(4)?);
            Ok(Impact {
                errors_avoided: row.get(0)?,
                fixes_reused,
                sessions_with_memory: row.get(2)?,
                shown: row.get(3)?,
                followed: fixes_reused + misled,
                misled,
                characters: row.get(5)?,
                corrections: row.get(6)?,
                repeats_met: row.get(7)?,
                repeats_answered: row.get(8)?,
                repeats_in_transcripts: row.get(9)?,
                steps_at_first: row.get(10)?,
                millis_at_first: row.get(11)?,
            })
        })?;
        Ok(rows.into_iter().next().unwrap_or_default())
    }

    /// For the status line, which has no time for [`Store::impact`].
    pub fn count_reused(&self, project: ProjectId, since: Time) -> Result<u32> {
        let sql = "SELECT count(*) FROM advice WHERE project = ? AND at > ? AND result = 'Helped'";
        Ok(self.one(sql, params![project, since.0])?.unwrap_or(0))
    }

    pub fn most_reused(&self, project: Option<ProjectId>) -> Result<Option<EpisodeId>> {
        let sql = "SELECT episode FROM advice WHERE result = 'Helped' AND (?1 IS NULL OR project = ?1)
                   AND episode IN (SELECT id FROM episodes) GROUP BY episode ORDER BY count(*) DESC LIMIT 1";
        self.one(sql, [project])
    }
}
