//! What agents did, in order, and the state of each agent's thread.

use anyhow::Result;
use rusqlite::{Row, params};
use serde::Serialize;

use super::Store;
use super::meta::Meta;
use super::projects::Owner;
use crate::model::{Actor, ProjectId, Recorded, Step, StepId, Thread};
use crate::support::clock::Time;
use crate::support::key::Key;

/// How far apart a hook and a transcript may stamp the same event.
const CLOCK_SLACK: i64 = 5000;

/// A step as people see it.
#[derive(Serialize)]
pub struct Activity {
    #[serde(skip)]
    pub id: StepId,
    pub at: Time,
    pub client: String,
    pub thread: Key,
    #[serde(flatten)]
    pub step: Step,
}

impl Store {
    pub fn thread(&self, key: Key) -> Result<Thread> {
        Ok(self
            .all("SELECT body FROM threads WHERE key = ?", [key], |row| self.body(row, 0))?
            .pop()
            .unwrap_or_default())
    }

    pub fn save_thread(&self, actor: &Actor, project: ProjectId, thread: &Thread) -> Result<()> {
        let row = params![actor.thread, project, actor.at.0, serde_json::to_string(thread)?];
        self.run("REPLACE INTO threads VALUES (?, ?, ?, ?)", row).map(drop)
    }

    /// Whether this call was recorded before, even if its step has been deleted since.
    pub fn has_seen(&self, actor: &Actor) -> Result<bool> {
        if !actor.live {
            // A step without a call id cannot be matched with its hook's, so all that the hooks lived through is left to them.
            let live_since = if actor.has_call_id { None } else { self.meta(Meta::Live(actor.thread))? };
            let horizon = self.meta(Meta::Horizon(actor.thread))?;
            if live_since.is_some_and(|since| actor.at.0 >= since - CLOCK_SLACK)
                || horizon.is_some_and(|horizon| actor.at.0 <= horizon)
            {
                return Ok(true);
            }
        }
        Ok(self.one::<StepId>("SELECT id FROM steps WHERE call = ?", [actor.call])?.is_some())
    }

    fn last_step_id(&self, thread: Key) -> Result<StepId> {
        Ok(self.one("SELECT max(id) FROM steps WHERE thread = ?", [thread])?.unwrap_or_default())
    }

    pub fn add_step(&self, actor: &Actor, owner: Owner, step: &Step) -> Result<StepId> {
        if actor.live && !actor.has_call_id && self.meta(Meta::Live(actor.thread))?.is_none() {
            self.set_meta(Meta::Live(actor.thread), actor.at.0, None)?;
        }
        let body = serde_json::to_string(step)?;
        let mut id = StepId::at(actor.at).max(self.last_step_id(actor.thread)?.next());
        let sql = "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING";
        while self.run(
            sql,
            params![id, actor.thread, actor.call, owner.project, actor.client, actor.live, body, owner.checkout],
        )? == 0
        {
            id = id.next();
        }
        Ok(id)
    }

    pub fn replace_step(&self, id: StepId, step: &Step) -> Result<()> {
        self.run("UPDATE steps SET body = ? WHERE id = ?", params![serde_json::to_string(step)?, id]).map(drop)
    }

    /// The last `limit` steps of a thread with ids in `range`, oldest first.
    pub fn steps(&self, thread: Key, range: std::ops::Range<StepId>, limit: u32) -> Result<Vec<Recorded>> {
        let sql = "SELECT id, body FROM steps WHERE thread = ? AND id >= ? AND id < ? ORDER BY id DESC LIMIT ?";
        let mut steps = self.all(sql, params![thread, range.start, range.end, limit], |row| {
            Ok(Recorded { id: row.get(0)?, step: self.body(row, 1)? })
        })?;
        steps.reverse();
        Ok(steps)
    }

    /// The line hashes that `file` had when this thread last wrote it whole.
    pub fn last_version(&self, thread: Key, file: &str) -> Result<Option<Vec<u32>>> {
        let sql = "SELECT body FROM (SELECT body FROM steps WHERE thread = ? ORDER BY id DESC LIMIT 60)
                   WHERE instr(body, '\"version\":') AND instr(body, ?) LIMIT 2";
        let steps: Vec<Step> = self.all(sql, params![thread, serde_json::to_string(file)?], |row| self.body(row, 0))?;
        let mut changes = steps.into_iter().flat_map(|step| step.changes.into_iter().rev());
        Ok(changes.find(|change| change.file == file && !change.version.is_empty()).map(|change| change.version))
    }

    /// The last `limit` steps after `after`, of all threads, oldest first.
    pub fn activity(
        &self,
        project: Option<ProjectId>,
        client: Option<&str>,
        after: StepId,
        limit: u32,
    ) -> Result<Vec<Activity>> {
        let sql = "SELECT id, client, thread, body FROM steps WHERE id > ?1 AND (?2 IS NULL OR project = ?2)
                   AND (?3 IS NULL OR client = ?3) ORDER BY id DESC LIMIT ?4";
        let read = |row: &Row| {
            let id: StepId = row.get(0)?;
            Ok(Activity { id, at: id.time(), client: row.get(1)?, thread: row.get(2)?, step: self.body(row, 3)? })
        };
        let mut steps = self.all(sql, params![after, project, client, limit], read)?;
        steps.reverse();
        Ok(steps)
    }

    pub fn count_steps(&self) -> Result<u32> {
        Ok(self.one("SELECT count(*) FROM steps", [])?.unwrap_or(0))
    }

    pub fn last_live_event(&self, client: &str) -> Result<Option<Time>> {
        let sql = "SELECT id FROM steps WHERE live AND client = ? ORDER BY id DESC LIMIT 1";
        Ok(self.one::<StepId>(sql, [client])?.map(StepId::time))
    }

    /// Deletes the steps that `condition` selects, and notes how far each thread had got, so that `learn` does not
    /// read them in again.
    pub(super) fn delete_steps(&self, condition: &str, value: &dyn rusqlite::ToSql) -> Result<()> {
        let sql = format!("SELECT thread, max(id) FROM steps NOT INDEXED WHERE {condition} GROUP BY thread");
        for (thread, last) in self.all(&sql, [value], |row| Ok((row.get(0)?, row.get::<_, StepId>(1)?)))? {
            let horizon = (last.time().0 + CLOCK_SLACK).max(self.meta(Meta::Horizon(thread))?.unwrap_or(0));
            self.set_meta(Meta::Horizon(thread), horizon, None)?;
        }
        self.run(&format!("DELETE FROM steps WHERE {condition}"), [value]).map(drop)
    }
}
