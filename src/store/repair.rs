//! Finds damage, and moves every record that can still be read from a damaged database into a new one.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::config::DbConfig;
use rusqlite::ffi::SQLITE_CORRUPT;
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};
use serde::Serialize;
use tempfile::{NamedTempFile, TempPath};

use super::error::{failure, is_busy};
use super::meta::Meta;
use super::pages::Pages;
use super::{BRIEF_WAIT, DATABASE, LockWait, Store};
use crate::guard::audit::Entry;
use crate::model::{Episode, EpisodeId, ProjectId, Step, StepId, Thread};
use crate::privacy::{Syntax, secrets_in};
use crate::rules::Rules;
use crate::support::clock::Time;
use crate::support::home::{remove_if_present, replace_file};
use crate::support::key::Key;

const SET_ASIDE: &str = "ruined-";
/// Locked while a repair runs.
const NOTICE: &str = "repairing";

/// Each table, its columns, and how many of them a row has at least. A column is the row's id (`#`), an integer (`i`),
/// a text (`t`), a JSON record (`j`) or anything (`?`); a capital may be null too. The other tables are derived.
const TABLES: &[(&str, &str, usize)] = &[
    ("episodes", "#itii?jI", 7),
    ("steps", "#iiitijI", 7),
    ("threads", "#iij", 4),
    ("audit", "#ij", 3),
    ("advice", "#iiItiiTIT", 8),
    ("checkouts", "#iTiii", 6),
    ("projects", "#tTT", 4),
    ("marks", "#iI", 3),
    ("facts", "ittiiiIT", 6),
];

#[derive(Debug, Default, Serialize)]
pub struct Salvage {
    pub lessons: u32,
    pub notes: u32,
    /// Unsolved failures, tasks, facts, steps and audit entries.
    pub others: u32,
    pub set_aside: PathBuf,
}

impl Store {
    /// Fails if the database or a record in it is damaged, or it cannot be written.
    pub fn check(&self) -> Result<()> {
        self.check_pages()?;
        for table @ (name, columns, _) in TABLES {
            self.all(&format!("SELECT * FROM {name}"), [], |row| {
                let mut values = (0..columns.len()).map(|at| row.get(at)).collect::<Result<Vec<Value>, _>>()?;
                let id = columns.starts_with('#').then(|| values[0] = Value::Null).map(|()| 0);
                fits(table, id, &values).then_some(()).context("it is damaged")
            })?;
        }
        let orphans = "SELECT id FROM episodes WHERE project NOT IN (SELECT id FROM projects)";
        self.all::<()>(orphans, [], |_| bail!("its project is gone"))?;
        // A column may have lost its name.
        self.episode(EpisodeId::UNSAVED)
            .and(self.steps(Key::default(), StepId::FIRST..StepId::FIRST, 0))
            .and(self.thread(Key::default()))
            .and(self.facts(ProjectId::UNKNOWN, 0))?;
        self.ensure_all_was_read()?;
        self.rehearse(|| self.set_meta(Meta::Setting("writable"), 0, None))
    }

    pub(super) fn check_pages(&self) -> Result<()> {
        // Unlike `quick_check`, it sees an index that has lost some of its rows.
        let verdict: Option<String> = self.one("PRAGMA integrity_check(1)", [])?;
        ensure!(verdict.as_deref() == Some("ok"), failure(SQLITE_CORRUPT, verdict.as_deref().unwrap_or_default()));
        Ok(())
    }

    /// The damaged database is kept beside the new one. With `dry_run`, it only counts.
    pub fn salvage(folder: &Path, now: Time, dry_run: bool, rules: &Arc<Rules>) -> Result<Salvage> {
        let (file, log) = (folder.join(DATABASE), folder.join(format!("{DATABASE}-wal")));
        let _notice = Self::keep_others_out(folder)?;
        let (old, old_log) = (fs::read(&file)?, fs::read(&log).unwrap_or_default());
        let workshop = tempfile::Builder::new().prefix(SET_ASIDE).tempdir_in(folder)?;
        let store = Self::open(workshop.path(), LockWait::Long, rules)?;
        store.write(|| store.take_rows(&Pages::of(&old, &old_log)))?;
        let count = |rows: &str| store.one(&format!("SELECT count(*) FROM {rows}"), []).map(Option::unwrap_or_default);
        let others = ["episodes WHERE outcome IN ('unsolved', 'task')", "facts", "steps", "audit"].map(count);
        let salvage = Salvage {
            lessons: count("episodes WHERE outcome = 'resolved'")?,
            notes: count("episodes WHERE outcome = 'note'")?,
            others: others.into_iter().sum::<Result<u32>>()?,
            set_aside: folder.join(format!("{SET_ASIDE}{}.db", now.0)),
        };
        ensure!(store.truncate_log()?, "the new database is in use");
        let is_redacted = store.is_redacted()?;
        drop(store);
        if !dry_run {
            // In this order, the folder has a database at every moment, and a repair that is cut short can be run again.
            for (bytes, ending) in [(old, "db"), (old_log, "db-wal")].into_iter().filter(|(bytes, _)| !bytes.is_empty())
            {
                replace_file(
                    &salvage.set_aside.with_extension(ending),
                    if is_redacted { bytes } else { blanked(bytes, rules) },
                )?;
            }
            remove_if_present(&log)?;
            remove_if_present(&folder.join(format!("{DATABASE}-shm")))?;
            fs::rename(workshop.path().join(DATABASE), &file)
                .with_context(|| format!("cannot replace {}", file.display()))?;
        }
        Ok(salvage)
    }

    /// Until the result is dropped, the store counts as locked, so hooks leave their steps in the spool.
    fn keep_others_out(folder: &Path) -> Result<NamedTempFile> {
        ensure!(!is_in_repair(folder), "another repair is running");
        let notice = NamedTempFile::from_parts(
            fs::File::create(folder.join(NOTICE))?,
            TempPath::try_from_path(folder.join(NOTICE))?,
        );
        notice.as_file().lock()?;
        // Those that are opening it finish that, and one that is writing commits. A ruined file has no writer.
        std::thread::sleep(2 * BRIEF_WAIT);
        let db = Connection::open(folder.join(DATABASE))?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        match db.execute_batch("BEGIN IMMEDIATE; ROLLBACK").map_err(anyhow::Error::from) {
            Err(error) if is_busy(&error) => Err(error),
            _ => Ok(notice),
        }
    }

    fn take_rows(&self, pages: &Pages) -> Result<()> {
        // The old store's own marks say whether its text was redacted as this release would.
        self.run("DELETE FROM marks", [])?;
        let mut last_episode = 0;
        for (id, mut row) in pages.rows() {
            if let [Value::Text(table), Value::Integer(last)] = &row[..] {
                last_episode = if table == "episodes" { *last } else { last_episode };
            }
            let Some((table, columns, _)) = TABLES.iter().find(|table| fits(table, id, &row)) else { continue };
            row.resize(columns.len(), Value::Null);
            row[0] = id.map_or(row[0].clone(), Value::Integer);
            let sql = format!("INSERT OR IGNORE INTO {table} VALUES ({})", vec!["?"; row.len()].join(", "));
            self.run(&sql, params_from_iter(row))?;
        }
        // The number of a lost record is not given to another.
        self.run("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'episodes'", [last_episode])?;
        self.reconnect_projects()?;
        self.relink_all()?;
        self.reconnect_audit()
    }

    /// What repairs have set aside.
    pub fn set_aside(folder: &Path) -> Vec<PathBuf> {
        let files = fs::read_dir(folder).into_iter().flatten().flatten();
        files.filter(|file| file.file_name().to_string_lossy().starts_with(SET_ASIDE)).map(|file| file.path()).collect()
    }
}

/// With stars for the secrets in its text, so that all else stays in its place.
fn blanked(mut bytes: Vec<u8>, rules: &Rules) -> Vec<u8> {
    for text in bytes.split_mut(|byte| !(b' '..=b'~').contains(byte)).filter(|text| text.len() > 8) {
        // A record's fields, and the words of a command, are read as if they stood in one line.
        let spaced = String::from_utf8_lossy(text).replace("\",\"", "   ").replace("\\\"", " '");
        for secret in secrets_in(&spaced, Syntax::Unknown, rules) {
            let repeats = spaced.match_indices(&spaced[secret.clone()]).filter(|(_, repeat)| repeat.len() >= 8);
            repeats.map(|(at, repeat)| at..at + repeat.len()).chain([secret]).for_each(|place| text[place].fill(b'*'));
        }
    }
    bytes
}

pub fn is_in_repair(folder: &Path) -> bool {
    fs::File::open(folder.join(NOTICE)).is_ok_and(|notice| notice.try_lock_shared().is_err())
}

fn fits((table, columns, fewest): &(&str, &str, usize), id: Option<i64>, row: &[Value]) -> bool {
    let is_whole = |json: &str| match *table {
        "episodes" => serde_json::from_str::<Episode>(json).is_ok_and(|episode| episode.is_whole()),
        "steps" => serde_json::from_str::<Step>(json).is_ok(),
        "threads" => serde_json::from_str::<Thread>(json).is_ok(),
        _ => serde_json::from_str::<Entry>(json).is_ok(),
    };
    let suits = |(column, value): (char, &Value)| match (column, value) {
        ('#', Value::Null) => id.is_some(),
        ('?', _) | ('I' | 'T', Value::Null) | ('i' | 'I', Value::Integer(_)) | ('t' | 'T', Value::Text(_)) => true,
        ('j', Value::Text(json)) => is_whole(json),
        _ => false,
    };
    (*fewest..=columns.len()).contains(&row.len()) && columns.chars().zip(row).all(suits)
}
