//! All SQL. SQLite is the truth; the search index is derived from it.

mod advice;
mod audit;
mod episodes;
mod facts;
pub mod faults;
mod forget;
mod index;
mod marks;
mod projects;
pub mod spool;
mod steps;
mod upkeep;
#[cfg(feature = "semantic")]
mod vectors;

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use advice::{AdviceKind, AdviceResult, Impact};
use anyhow::{Context, Result, bail};
pub use episodes::Lookup;
pub use facts::Fact;
pub use marks::Mark;
pub use projects::ProjectRow;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row};
use serde::de::DeserializeOwned;
pub use steps::{Activity, TICKS};
#[cfg(feature = "semantic")]
pub use vectors::{Topic, Vectors};

use crate::home::create_private_dir;

/// Only ever add to this list: a store's format is the number of these that it has had.
const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];
pub const DATABASE: &str = "memory.db";
pub const SEMANTIC_FOLDER: &str = "semantic";
/// The first process to open the store reads the whole write-ahead log, so a long one slows every hook.
const LOG_LIMIT: u64 = 192 << 10;
const HOOK_PATIENCE: Duration = Duration::from_millis(150);

/// How long to wait for another process's lock.
#[derive(Clone, Copy)]
pub enum Patience {
    Hook,
    Command,
}

pub struct Store {
    db: Connection,
    /// `None` for a store that lives in memory.
    folder: Option<PathBuf>,
    deadline: Option<Instant>,
    index: OnceCell<tantivy::Index>,
}

impl Store {
    pub fn open(folder: &Path, patience: Patience) -> Result<Self> {
        let file = folder.join(DATABASE);
        let open = || {
            if !file.exists() {
                create_private_dir(folder)?;
            }
            let flags =
                OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            Self::prepare(Connection::open_with_flags(&file, flags)?, Some(folder.to_owned()), patience)
        };
        open().with_context(|| format!("cannot open the store {}", file.display()))
    }

    pub fn is_on_disk(&self) -> bool {
        self.folder.is_some()
    }

    pub fn in_memory() -> Result<Self> {
        Self::prepare(Connection::open_in_memory()?, None, Patience::Command)
    }

    /// For reading: a missing store reads as an empty one, and is not created.
    pub fn open_or_empty(folder: &Path, patience: Patience) -> Result<Self> {
        if folder.join(DATABASE).exists() { Self::open(folder, patience) } else { Self::in_memory() }
    }

    fn prepare(db: Connection, folder: Option<PathBuf>, patience: Patience) -> Result<Self> {
        let deadline = matches!(patience, Patience::Hook).then(|| Instant::now() + HOOK_PATIENCE);
        let store = Self { db, folder, deadline, index: OnceCell::new() };
        // Closing would otherwise sync to disk on every call.
        store.db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let started = Instant::now();
        // While a store is being created, SQLite can report a lock without waiting for it.
        while let Err(error) = store.migrate() {
            if !is_busy(&error)
                || store.patience().is_zero()
                || started.elapsed() > store.patience().max(Duration::from_secs(1))
            {
                return Err(error);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        store
            .db
            .execute_batch("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 0")?;
        Ok(store)
    }

    /// For a hook that is about to take another event.
    pub fn renew_patience(&mut self) {
        self.deadline = self.deadline.map(|_| Instant::now() + HOOK_PATIENCE);
    }

    fn patience(&self) -> Duration {
        self.deadline.map_or(Duration::from_secs(10), |deadline| deadline.saturating_duration_since(Instant::now()))
    }

    fn migrate(&self) -> Result<()> {
        let format = || self.one::<u32>("PRAGMA user_version", []).map(|format| format.unwrap_or(0) as usize);
        self.db.busy_timeout(self.patience())?;
        match format()? {
            format if format == MIGRATIONS.len() => return Ok(()),
            format if format > MIGRATIONS.len() => bail!(Newer(format)),
            _ => {}
        }
        self.db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
        self.write(|| {
            MIGRATIONS.iter().skip(format()?).try_for_each(|migration| self.db.execute_batch(migration))?;
            Ok(self.db.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?)
        })
    }

    /// Runs `work` as one transaction, or as part of the one that is open.
    pub fn write<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.db.is_autocommit() {
            return work();
        }
        let result = self.transaction(work, "COMMIT")?;
        let log = self.folder.as_ref().and_then(|folder| fs::metadata(folder.join(format!("{DATABASE}-wal"))).ok());
        if log.is_some_and(|log| log.len() > LOG_LIMIT) {
            // If the log is in use, a later write truncates it.
            self.db.busy_timeout(Duration::ZERO)?;
            self.truncate_log()?;
        }
        Ok(result)
    }

    /// Runs `work` for its answer, and takes back whatever it wrote.
    pub fn rehearse<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.transaction(work, "ROLLBACK")
    }

    fn transaction<T>(&self, work: impl FnOnce() -> Result<T>, end: &str) -> Result<T> {
        self.db.busy_timeout(self.patience())?;
        self.db.execute_batch("BEGIN IMMEDIATE").context("cannot write to the store")?;
        let result = work().and_then(|result| Ok(self.db.execute_batch(end).map(|()| result)?));
        if !self.db.is_autocommit() {
            self.db.execute_batch("ROLLBACK")?;
        }
        result
    }

    /// False if another process kept it from finishing.
    fn truncate_log(&self) -> Result<bool> {
        Ok(self.one("PRAGMA wal_checkpoint(TRUNCATE)", [])? == Some(0))
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.db.prepare_cached(sql)?.query_and_then(params, read)?.collect()
    }

    fn one<T: rusqlite::types::FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.all(sql, params, |row| Ok(row.get::<_, Option<T>>(0)?))?.pop().flatten())
    }
}

fn body<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).context("a record in the store is damaged")
}

#[derive(Debug)]
pub struct Newer(usize);

impl std::fmt::Display for Newer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "it has format {}, from a newer release; upgrade onceburned", self.0)
    }
}

fn sqlite_code(error: &anyhow::Error) -> Option<ErrorCode> {
    error.downcast_ref::<rusqlite::Error>()?.sqlite_error_code()
}

/// The whole chain of causes, but for the one in which SQLite repeats itself.
pub fn describe(error: &anyhow::Error) -> String {
    let causes = error
        .chain()
        .filter(|cause| !cause.is::<rusqlite::ffi::Error>())
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ");
    if error.is::<rusqlite::Error>() && !causes.contains("store") {
        format!("the store failed: {causes}")
    } else {
        causes
    }
}

pub fn is_busy(error: &anyhow::Error) -> bool {
    matches!(sqlite_code(error), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
}

pub fn is_ruined(error: &anyhow::Error) -> bool {
    matches!(sqlite_code(error), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt))
}
