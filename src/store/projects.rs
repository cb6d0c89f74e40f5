//! Projects. The checkouts that have one remote are one project; a checkout without a remote is a project by itself.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::{Params, params};
use serde::{Deserialize, Serialize};

use super::Store;
use super::meta::Meta;
use crate::model::{CheckoutId, ProjectId};
use crate::privacy::{REDACTED, redact};
use crate::support::clock::Time;
use crate::support::paths::{created_at, inode};
use crate::support::project::{Project, Stamp, was_restarted_after};
use crate::support::text::file_name;

/// How many other checkouts of a project are looked at for a change of remote.
const SIBLINGS: u32 = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProjectRow {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<String>,
}

/// Whose a new record is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Owner {
    pub project: ProjectId,
    /// 0 for a record that was imported into a project with no checkout at hand.
    pub checkout: CheckoutId,
}

/// A checkout as it was last seen. `forget` may have taken its names.
struct Checkout {
    owner: Owner,
    folder: Option<String>,
    remote: Option<String>,
    stamp: Stamp,
}

impl Checkout {
    fn is_gone(&self) -> bool {
        self.folder.as_ref().is_none_or(|folder| !Path::new(folder).exists())
    }

    /// Where it is, if it was renamed within its parent folder.
    fn new_name(&self) -> Option<PathBuf> {
        let entries = fs::read_dir(Path::new(self.folder.as_ref()?).parent()?).ok()?.flatten().take(500);
        entries
            .map(|entry| entry.path())
            .find(|folder| self.stamp.inode != 0 && inode(&folder.join(".git")) == self.stamp.inode)
    }

    /// Whether it is still in the right project, now that its remote leads to `by_remote`.
    fn stays(&self, now: &Project, by_remote: Option<ProjectId>) -> bool {
        match now.remote {
            Some(_) => by_remote == Some(self.owner.project),
            // A folder that was deleted has not lost its remote.
            None => self.remote.is_none() || now.stamp.is_unknown(),
        }
    }
}

impl Store {
    fn checkouts(&self, condition: &str, values: impl Params) -> Result<Vec<Checkout>> {
        let sql = format!(
            "SELECT project, checkouts.id, folder, remote, born, inode, kept FROM checkouts
             JOIN projects ON projects.id = project WHERE {condition}"
        );
        self.all(&sql, values, |row| {
            let stamp = Stamp { born: row.get(4)?, inode: row.get(5)?, kept: row.get(6)?, ..Stamp::default() };
            let owner = Owner { project: row.get(0)?, checkout: row.get(1)? };
            Ok(Checkout { owner, folder: row.get(2)?, remote: row.get(3)?, stamp })
        })
    }

    /// The one that was last seen in this folder, unless another has taken its place; or else one that has moved here.
    fn checkout_of(&self, now: &Project) -> Result<Option<Checkout>> {
        let folder = now.main.to_string_lossy();
        if let Some(id) = self.meta(Meta::Alias(&folder))?
            && let Some(known) = self.checkouts("checkouts.id = ?", [id])?.pop()
            && (known.folder.as_deref().is_none_or(|own| own == folder) || known.stamp.is_unknown() && known.is_gone())
            && self.is_still_in_its_folder(&known, now)?
        {
            return Ok(Some(known));
        }
        let has_moved_here = |known: &Checkout| {
            let has_same_name = known.folder.as_deref().map(file_name) == Some(file_name(&folder));
            let was_copied = now.stamp.is_copy_of(&known.stamp) && has_same_name && known.remote == now.remote;
            now.stamp.is_renamed(&known.stamp) || was_copied && known.is_gone()
        };
        let alike =
            self.checkouts("inode = ? OR kept / 1000000000 = ? / 1000000000", [now.stamp.inode, now.stamp.kept])?;
        Ok(alike.into_iter().rfind(has_moved_here))
    }

    fn is_still_in_its_folder(&self, known: &Checkout, now: &Project) -> Result<bool> {
        let has_same_remote = known.remote == now.remote;
        if now.stamp.is_unknown()
            || now.stamp.is_same(&known.stamp)
            || has_same_remote && now.stamp.is_copy_of(&known.stamp)
        {
            return Ok(true);
        }
        let last_seen = self.one("SELECT max(at) FROM episodes WHERE project = ?", [known.owner.project])?.map(Time);
        if !known.stamp.is_unknown() {
            return Ok(last_seen.is_some_and(|seen| was_restarted_after(&now.main, seen)));
        }
        // With no stamp to go by, only a repository with another remote, and younger than all that was learned, is another.
        let is_older = created_at(&now.main.join(".git")).zip(last_seen).is_none_or(|(cloned, seen)| cloned <= seen);
        Ok(has_same_remote || known.remote.is_none() || is_older)
    }

    fn project_with(&self, remote: Option<&str>) -> Result<Option<ProjectId>> {
        let Some(id) = remote.map(|remote| self.meta(Meta::Alias(remote))).transpose()?.flatten() else {
            return Ok(None);
        };
        let sql = "SELECT id FROM projects WHERE id = ? AND (remote = ? OR instr(remote, ?) OR name = '')";
        self.one(sql, params![id, remote, REDACTED])
    }

    pub fn find_project(&self, project: &Project) -> Result<ProjectId> {
        let by_folder = || Ok(self.checkout_of(project)?.filter(|known| known.stays(project, None)));
        match self.project_with(project.remote.as_deref())? {
            Some(id) => Ok(id),
            None => by_folder().map(|known| known.map_or(ProjectId::UNKNOWN, |known| known.owner.project)),
        }
    }

    /// Catches up with this checkout, and with the others of its project, if one has another remote by now.
    pub fn follow_remotes(&self, project: &Project) -> Result<()> {
        let follow = |project: &Project| {
            let by_remote = self.project_with(project.remote.as_deref())?;
            match self.checkout_of(project)? {
                Some(known) if !known.stays(project, by_remote) => self.write(|| self.add_project(project)).map(drop),
                _ => Ok(()),
            }
        };
        follow(project)?;
        let others = params![self.find_project(project)?, project.main.to_string_lossy(), SIBLINGS];
        let siblings = self.checkouts("project = ? AND folder != ? ORDER BY checkouts.id DESC LIMIT ?", others)?;
        // Worth a search only when a new clone is about to join them.
        let is_new = self.checkout_of(project)?.is_none();
        let place = |known: &Checkout| {
            if is_new && known.is_gone() { known.new_name() } else { known.folder.as_ref().map(PathBuf::from) }
        };
        siblings.iter().filter_map(|known| Project::in_git(&place(known)?)).try_for_each(|other| follow(&other))
    }

    pub fn add_project(&self, project: &Project) -> Result<Owner> {
        let known = self.checkout_of(project)?;
        if known.is_none() {
            // A new clone of a template must not meet what an earlier one has taken elsewhere.
            self.follow_remotes(project)?;
        }
        let by_remote = self.project_with(project.remote.as_deref())?;
        let (folder, stamp) = (project.main.to_string_lossy(), &project.stamp);
        let id = match &known {
            Some(known) if known.stays(project, by_remote) => {
                let is_as_before =
                    known.folder.as_deref() == Some(&folder) && known.remote.is_some() == project.remote.is_some();
                if stamp.is_unknown() && project.remote.is_none() && known.folder.is_some()
                    || is_as_before && stamp.is_unchanged(&known.stamp)
                {
                    return Ok(known.owner);
                }
                known.owner.project
            }
            Some(known) => self.move_checkout(known.owner, by_remote)?,
            None => by_remote.map_or_else(|| self.new_project(), Ok)?,
        };
        let (checkout, old_folder) = known.map(|known| (known.owner.checkout, known.folder)).unzip();
        let row = params![checkout, id, folder, stamp.born, stamp.inode, stamp.kept];
        self.run("REPLACE INTO checkouts VALUES (?, ?, ?, ?, ?, ?)", row)?;
        let owner = Owner { project: id, checkout: CheckoutId(self.db.last_insert_rowid()) };
        self.set_meta(Meta::Alias(&folder), owner.checkout.0, None)?;
        let root = self.project(id)?.root.filter(|root| Some(root) != old_folder.flatten().as_ref());
        let root = root.or(Some(folder.into()));
        self.name_project(id, &ProjectRow { name: project.name(), root, remote: project.remote.clone() })?;
        Ok(owner)
    }

    /// The project that an export names. It may have no checkout on this machine.
    pub fn add_named(&self, named: &ProjectRow) -> Result<Owner> {
        if let (None, Some(root)) = (&named.remote, &named.root) {
            return self.add_project(&Project { main: root.into(), ..Project::default() });
        }
        let project = match self.project_with(named.remote.as_deref())? {
            Some(id) if !self.project(id)?.name.is_empty() => {
                return Ok(Owner { project: id, checkout: CheckoutId(0) });
            }
            Some(id) => id,
            None => self.new_project()?,
        };
        self.name_project(project, named).map(|()| Owner { project, checkout: CheckoutId(0) })
    }

    fn new_project(&self) -> Result<ProjectId> {
        self.run("INSERT INTO projects (name) VALUES ('')", []).map(|_| ProjectId(self.db.last_insert_rowid()))
    }

    fn name_project(&self, id: ProjectId, ProjectRow { name, root, remote }: &ProjectRow) -> Result<()> {
        let row =
            params![redact(name, &self.rules), root, remote.as_deref().map(|remote| redact(remote, &self.rules)), id];
        self.run("UPDATE projects SET name = ?, root = ?, remote = ? WHERE id = ?", row)?;
        remote.iter().try_for_each(|remote| self.set_meta(Meta::Alias(remote), id.0, None))
    }

    /// A renamed remote and a template's clone that gets its own look alike, so a checkout takes along just what it learned.
    fn move_checkout(&self, Owner { project: from, checkout }: Owner, into: Option<ProjectId>) -> Result<ProjectId> {
        let other = self.checkouts("project = ? AND checkouts.id != ?", params![from, checkout])?.pop();
        let into = match into {
            Some(into) => into,
            None if other.is_none() => return Ok(from),
            None => self.new_project()?,
        };
        let own = format!("project = {from} AND ({} OR coalesce(checkout, project) = {checkout})", other.is_none());
        let (episodes, threads) =
            (format!("(SELECT id FROM episodes WHERE {own})"), format!("(SELECT thread FROM steps WHERE {own})"));
        self.db.execute_batch(&format!(
            "INSERT INTO stale (episode) SELECT id FROM {episodes};
             UPDATE lookups SET project = {into} WHERE project = {from} AND episode IN {episodes};
             UPDATE advice SET project = {into} WHERE project = {from} AND ({} OR episode IN {episodes});
             UPDATE threads SET project = {into} WHERE project = {from} AND key IN {threads};
             UPDATE episodes SET project = {into}, checkout = {checkout} WHERE {own};
             UPDATE OR REPLACE facts SET project = {into}, checkout = {checkout} WHERE {own};
             UPDATE steps SET project = {into}, checkout = {checkout} WHERE {own};",
            other.is_none()
        ))?;
        match other {
            Some(other) => self.run("UPDATE projects SET root = ? WHERE id = ?", params![other.folder, from])?,
            None => self.run("DELETE FROM projects WHERE id = ?", [from])?,
        };
        self.set_meta(Meta::Joined(into), from.0, None)?;
        // They are kept by project.
        self.discard_vectors().map(|()| into)
    }

    /// This project, and those that a checkout came to it from.
    pub(super) fn lineage(&self, project: ProjectId) -> Result<Vec<ProjectId>> {
        let mut lineage = vec![project];
        while let Some(from) =
            self.meta(Meta::Joined(lineage[lineage.len() - 1]))?.map(ProjectId).filter(|from| !lineage.contains(from))
        {
            lineage.push(from);
        }
        Ok(lineage)
    }

    /// After a repair, which may have lost any of the rows that lead from a folder or a remote to its records.
    pub(super) fn reconnect_projects(&self) -> Result<()> {
        self.db.execute_batch(
            "INSERT OR IGNORE INTO projects (id, name) SELECT project, '' FROM episodes UNION SELECT project, '' FROM checkouts;
             INSERT OR IGNORE INTO checkouts SELECT coalesce(max(checkout), projects.id), projects.id, root, 0, 0, 0
             FROM projects LEFT JOIN episodes ON project = projects.id
             WHERE projects.id NOT IN (SELECT project FROM checkouts) GROUP BY projects.id",
        )?;
        for known in self.checkouts("true ORDER BY checkouts.id", [])? {
            let names = [(known.folder, known.owner.checkout.0), (known.remote, known.owner.project.0)];
            for (name, id) in names.iter().filter_map(|(name, id)| Some((name.as_ref()?, *id))) {
                self.set_meta(Meta::Alias(name), id, None)?;
            }
        }
        Ok(())
    }

    pub fn project(&self, id: ProjectId) -> Result<ProjectRow> {
        let read = |row: &rusqlite::Row| Ok(ProjectRow { name: row.get(0)?, root: row.get(1)?, remote: row.get(2)? });
        Ok(self.all("SELECT name, root, remote FROM projects WHERE id = ?", [id], read)?.pop().unwrap_or_default())
    }

    pub fn project_ids(&self) -> Result<Vec<ProjectId>> {
        self.all("SELECT id FROM projects", [], |row| Ok(row.get(0)?))
    }
}
