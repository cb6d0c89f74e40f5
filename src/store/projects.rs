//! Projects, each known by its folders and its remotes.

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Mark, Store};
use crate::clock::Time;
use crate::episode::Id;
use crate::observe::redact::redact;
use crate::project::{Project, cloned_at};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProjectRow {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<String>,
}

impl From<&Project> for ProjectRow {
    fn from(project: &Project) -> Self {
        Self { name: project.name(), root: Some(project.main.to_string_lossy().into()), remote: project.remote.clone() }
    }
}

impl Store {
    /// By remote and by folder.
    fn aliases(&self, project: &ProjectRow) -> Result<[Option<Id>; 2]> {
        let find = |name: &Option<String>| name.as_deref().map_or(Ok(None), |name| self.mark(Mark::Alias(name)));
        let (by_remote, by_folder) = (find(&project.remote)?, find(&project.root)?);
        if let (Some(_), None, Some(id), Some(root)) = (&project.remote, by_remote, by_folder, &project.root) {
            // A renamed remote is the same project. Another repository, cloned into its folder since, is not.
            let last_seen = self.one("SELECT max(at) FROM episodes WHERE project = ?", [id])?.flatten().map(Time);
            let is_newer = cloned_at(root).zip(last_seen).is_some_and(|(cloned, seen)| cloned > seen);
            if is_newer && self.project(id)?.remote.is_some() {
                return Ok([None, None]);
            }
        }
        Ok([by_remote, by_folder])
    }

    /// 0, which no record has, for a project that the store has never seen.
    pub fn find_project(&self, project: &Project) -> Result<Id> {
        Ok(self.aliases(&project.into())?.into_iter().flatten().next().unwrap_or(0))
    }

    pub fn add_project(&self, project: &ProjectRow) -> Result<Id> {
        let known = self.aliases(project)?;
        let remote = project.remote.as_deref().map(redact);
        let id = match known {
            [Some(by_remote), Some(by_folder)] if by_remote != by_folder => self.join_projects(by_folder, by_remote)?,
            [Some(id), _] | [_, Some(id)] => id,
            [None, None] => {
                self.run(
                    "INSERT INTO projects (name, root) VALUES (?, ?)",
                    params![redact(&project.name), project.root],
                )?;
                self.db.last_insert_rowid()
            }
        };
        for (name, known) in [&project.remote, &project.root].into_iter().zip(known) {
            if let Some(name) = name.as_deref().filter(|_| known != Some(id)) {
                self.set_mark(Mark::Alias(name), id, None)?;
                let sql = "UPDATE projects SET remote = coalesce(?, remote), root = coalesce(root, ?) WHERE id = ?";
                self.run(sql, params![remote, project.root, id])?;
            }
        }
        if self.project(id)?.name.is_empty() {
            let sql = "UPDATE projects SET name = ?, root = ?, remote = ? WHERE id = ?";
            self.run(sql, params![redact(&project.name), project.root, remote, id])?;
        }
        Ok(id)
    }

    /// A folder was given the remote of a known project. What it learned without any remote comes along; if it had
    /// another remote, the folder was reused, and that project keeps its own.
    fn join_projects(&self, from: Id, into: Id) -> Result<Id> {
        if self.project(from)?.remote.is_none() {
            self.run("INSERT INTO stale (episode) SELECT id FROM episodes WHERE project = ?", [from])?;
            for table in ["episodes", "lookups", "facts", "advice", "steps", "threads"] {
                self.run(&format!("UPDATE OR REPLACE {table} SET project = ? WHERE project = ?"), [into, from])?;
            }
            self.run("DELETE FROM projects WHERE id = ?", [from])?;
            self.set_mark(Mark::Joined(into), from, None)?;
        }
        Ok(into)
    }

    pub fn project(&self, id: Id) -> Result<ProjectRow> {
        let read = |row: &rusqlite::Row| Ok(ProjectRow { name: row.get(0)?, root: row.get(1)?, remote: row.get(2)? });
        Ok(self.all("SELECT name, root, remote FROM projects WHERE id = ?", [id], read)?.pop().unwrap_or_default())
    }

    pub fn project_ids(&self) -> Result<Vec<Id>> {
        self.all("SELECT id FROM projects", [], |row| Ok(row.get(0)?))
    }
}
