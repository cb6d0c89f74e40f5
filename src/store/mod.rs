//! All SQL. SQLite is the truth; the search index is derived from it.

mod advice;
mod audit;
mod episodes;
mod error;
mod facts;
pub mod faults;
mod forget;
mod ids;
mod index;
mod meta;
mod network;
mod pages;
mod projects;
mod repair;
pub mod spool;
mod stale;
mod steps;
mod unsynced;
mod upgrade;
mod upkeep;
#[cfg(feature = "semantic")]
mod vectors;
mod watchlist;

use std::cell::{Cell, OnceCell};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use advice::{AdviceKind, AdviceResult, Impact, Told};
use anyhow::{Context, Result, bail, ensure};
pub use episodes::Lookup;
pub use error::{Newer, describe, is_busy, is_down, is_ruined};
use error::{Unreadable, failure};
pub use facts::Fact;
pub use forget::Quotes;
pub use meta::Meta;
pub use projects::{Owner, ProjectRow};
pub use repair::Salvage;
use rusqlite::config::DbConfig;
use rusqlite::ffi::{SQLITE_BUSY, SQLITE_CORRUPT};
use rusqlite::{Connection, OpenFlags, Params, Row};
use serde::de::DeserializeOwned;
pub use steps::Activity;
#[cfg(feature = "semantic")]
pub use vectors::{Topic, Vectors};
pub use watchlist::Watchlist;

use crate::rules::Rules;
use crate::support::home::{append_privately, create_private_dir};
use crate::support::paths::inode;

/// Only ever add to this list: a store's format is the number of these that it has had.
const MIGRATIONS: &[&str] = &[
    include_str!("format-1.sql"),
    include_str!("format-2.sql"),
    include_str!("format-3.sql"),
    include_str!("format-4.sql"),
];
pub const DATABASE: &str = "memory.db";
pub const SEMANTIC_FOLDER: &str = "semantic";
/// The first process to open the store reads the whole write-ahead log, so a long one slows every hook.
const LOG_LIMIT: u64 = 192 << 10;
const BRIEF_WAIT: Duration = Duration::from_millis(150);
const LONG_WAIT: Duration = Duration::from_secs(10);

/// How long to wait for another process's lock.
#[derive(Clone, Copy)]
pub enum LockWait {
    /// An agent is waiting.
    Brief,
    Long,
}

pub struct Store {
    db: Connection,
    /// Their secret rules apply to what the store itself writes: names, and records that it redacts again.
    pub rules: Arc<Rules>,
    /// `None` for a store that lives in memory.
    folder: Option<PathBuf>,
    deadline: Option<Instant>,
    index: OnceCell<tantivy::Index>,
    inode: i64,
    /// Some records were stored by a release that redacted less.
    is_upgrading: bool,
    /// The next commit goes into the database file itself at once.
    is_worth_a_sync: Cell<bool>,
    /// How many damaged rows were passed over.
    unread: Cell<u32>,
}

impl Store {
    pub fn open(folder: &Path, wait: LockWait, rules: &Arc<Rules>) -> Result<Self> {
        let file = folder.join(DATABASE);
        let open = || {
            ensure!(!repair::is_in_repair(folder), failure(SQLITE_BUSY, "it is being repaired"));
            if !file.exists() {
                create_private_dir(folder)?;
                // SQLite gives its other files the permissions of this one.
                append_privately(&file)?;
            }
            let flags =
                OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            Self::prepare(Connection::open_with_flags(&file, flags)?, Some(folder.to_owned()), wait, rules)
        };
        open().with_context(|| format!("cannot open the store {}", file.display()))
    }

    pub fn is_on_disk(&self) -> bool {
        self.folder.is_some()
    }

    pub fn in_memory(rules: &Arc<Rules>) -> Result<Self> {
        Self::prepare(Connection::open_in_memory()?, None, LockWait::Long, rules)
    }

    /// For reading: a missing store reads as an empty one, and is not created.
    pub fn open_or_empty(folder: &Path, wait: LockWait, rules: &Arc<Rules>) -> Result<Self> {
        if folder.join(DATABASE).exists() { Self::open(folder, wait, rules) } else { Self::in_memory(rules) }
    }

    fn new(db: Connection, folder: Option<PathBuf>, wait: LockWait, rules: &Arc<Rules>) -> Self {
        Self {
            db,
            rules: rules.clone(),
            deadline: matches!(wait, LockWait::Brief).then(|| Instant::now() + BRIEF_WAIT),
            index: OnceCell::new(),
            inode: folder.as_ref().map_or(0, |folder| inode(&folder.join(DATABASE))),
            folder,
            is_upgrading: false,
            is_worth_a_sync: Cell::new(false),
            unread: Cell::new(0),
        }
    }

    fn prepare(db: Connection, folder: Option<PathBuf>, wait: LockWait, rules: &Arc<Rules>) -> Result<Self> {
        let is_on_network = folder.as_deref().is_some_and(network::is_on_network);
        let mut store = Self::new(db, folder, wait, rules);
        // Closing would otherwise sync to disk on every call.
        store.db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        // A query with a `LIMIT ?` would otherwise be compiled anew at each use.
        store.db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        store.db.set_prepared_statement_cache_capacity(64);
        let started = Instant::now();
        // While a store is being created, SQLite can report a lock without waiting for it.
        while let Err(error) = store.migrate(is_on_network) {
            if !is_busy(&error) || store.time_left().is_zero() || started.elapsed() > LONG_WAIT {
                return Err(error);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        // A store that is locked, full or damaged can still be read.
        store.is_upgrading = !store.redact_stored().unwrap_or(false);
        store.unread.set(0);
        Ok(store)
    }

    /// For a hook that is about to take another event. False if a repair or the user has replaced the file meanwhile.
    pub fn renew(&mut self) -> bool {
        self.deadline = self.deadline.map(|_| Instant::now() + BRIEF_WAIT);
        !self.is_upgrading && self.is_current()
    }

    fn is_current(&self) -> bool {
        self.folder.as_ref().is_none_or(|folder| inode(&folder.join(DATABASE)) == self.inode)
    }

    fn time_left(&self) -> Duration {
        self.deadline.map_or(LONG_WAIT, |deadline| deadline.saturating_duration_since(Instant::now()))
    }

    fn wait_for_locks(&self) -> Result<()> {
        Ok(self.db.busy_timeout(self.time_left())?)
    }

    /// Runs a statement that needs the write lock. SQLite's own waits grow to 100 ms, and busy hooks would take the lock
    /// in every gap.
    fn seize(&self, sql: &str) -> Result<()> {
        let end = Instant::now() + self.time_left();
        self.db.busy_timeout(self.time_left().min(Duration::from_millis(3)))?;
        loop {
            match self.db.execute_batch(sql).map_err(anyhow::Error::from) {
                Err(error) if is_busy(&error) && Instant::now() < end => std::thread::sleep(Duration::from_micros(200)),
                result => return result.and_then(|()| self.wait_for_locks()),
            }
        }
    }

    fn migrate(&self, is_on_network: bool) -> Result<()> {
        let format = || self.one::<u32>("PRAGMA user_version", []).map(|format| format.unwrap_or(0) as usize);
        self.wait_for_locks()?;
        let found = format()?;
        ensure!(found < 200, failure(SQLITE_CORRUPT, "its format number is damaged"));
        if found > MIGRATIONS.len() {
            bail!(Newer(found));
        }
        self.db.execute_batch(match is_on_network {
            // Never changed back: the machine that serves the folder sees it as local.
            true => "PRAGMA journal_mode = DELETE; PRAGMA secure_delete = ON",
            false => "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 0",
        })?;
        if found == MIGRATIONS.len() {
            return Ok(());
        }
        if found == 0 && !is_on_network {
            self.db.execute_batch("PRAGMA journal_mode = WAL")?;
        }
        self.write(|| {
            MIGRATIONS.iter().skip(format()?).try_for_each(|migration| self.db.execute_batch(migration))?;
            Ok(self.db.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?)
        })?;
        self.is_worth_a_sync.set(true);
        Ok(())
    }

    /// Runs `work` as one transaction, or as part of the one that is open.
    pub fn write<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.db.is_autocommit() {
            return work();
        }
        let result = self.transaction(work, "COMMIT")?;
        if self.is_worth_a_sync.take() || self.log_length() > LOG_LIMIT {
            // If the log is in use, or the disk is full, the work is safe in the log, and a later write moves it.
            self.db.busy_timeout(Duration::ZERO)?;
            drop(self.truncate_log());
            self.wait_for_locks()?;
        }
        Ok(result)
    }

    /// Inside a transaction: takes back what `work` wrote if it fails or panics, and leaves the rest.
    pub fn attempt(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.db.execute_batch("SAVEPOINT attempt")?;
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        let result = result.unwrap_or_else(|_| bail!("a bug in onceburned made it skip an event"));
        if !self.db.is_autocommit() {
            self.db.execute_batch(if result.is_ok() {
                "RELEASE attempt"
            } else {
                "ROLLBACK TO attempt; RELEASE attempt"
            })?;
        }
        result
    }

    /// Runs `work` for its answer, and takes back whatever it wrote.
    pub fn rehearse<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.transaction(work, "ROLLBACK")
    }

    fn transaction<T>(&self, work: impl FnOnce() -> Result<T>, end: &str) -> Result<T> {
        self.seize("BEGIN IMMEDIATE").context("cannot write to the store")?;
        let is_free = self.folder.as_deref().is_none_or(|folder| !repair::is_in_repair(folder)) && self.is_current();
        let result = if is_free { work() } else { Err(failure(SQLITE_BUSY, "the store is being repaired").into()) };
        let result = result.and_then(|result| Ok(self.db.execute_batch(end).map(|()| result)?));
        if !self.db.is_autocommit() {
            self.db.execute_batch("ROLLBACK")?;
        }
        result
    }

    fn log_length(&self) -> u64 {
        let log = self.folder.as_ref().map(|folder| folder.join(format!("{DATABASE}-wal")));
        log.and_then(|log| fs::metadata(log).ok()).map_or(0, |log| log.len())
    }

    /// Moves everything into the database file, so that a copy of that alone is whole.
    pub fn checkpoint(&self) -> Result<()> {
        if self.log_length() > 0 {
            self.db.busy_timeout(self.time_left().min(BRIEF_WAIT))?;
            self.truncate_log()?;
        }
        Ok(())
    }

    /// SQLite does not wait for another process that is doing the same.
    fn empty_log(&self) -> Result<bool> {
        let end = Instant::now() + self.time_left();
        self.db.busy_timeout(self.time_left().min(Duration::from_millis(20)))?;
        while !self.truncate_log()? {
            if Instant::now() > end {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(true)
    }

    /// False if another process kept it from finishing.
    fn truncate_log(&self) -> Result<bool> {
        Ok(self.one("PRAGMA wal_checkpoint(TRUNCATE)", [])? == Some(0))
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    /// A row that `read` cannot make sense of is passed over, so that it stops nothing else.
    fn all<T>(&self, sql: &str, params: impl Params, mut read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        let readable = |row: &Row| Ok(read(row).inspect_err(|_| self.unread.update(|count| count + 1)).ok());
        let mut query = self.db.prepare_cached(sql)?;
        Ok(query.query_map(params, readable)?.filter_map(Result::transpose).collect::<rusqlite::Result<_>>()?)
    }

    /// Fails if a row was passed over since this was last asked.
    pub fn ensure_all_was_read(&self) -> Result<()> {
        let count = self.unread.take();
        ensure!(count == 0, Unreadable(count));
        Ok(())
    }

    fn body<T: DeserializeOwned>(&self, row: &Row, column: usize) -> Result<T> {
        let json = row.get_ref(column)?.as_str()?;
        if !self.is_upgrading {
            return Ok(serde_json::from_str(json)?);
        }
        let mut record = serde_json::from_str(json)?;
        crate::privacy::record::redact(&mut record, &self.rules);
        Ok(serde_json::from_value(record)?)
    }

    fn one<T: rusqlite::types::FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.all(sql, params, |row| Ok(row.get::<_, Option<T>>(0)?))?.pop().flatten())
    }
}

/// What a command wrote is then in the database file itself.
impl Drop for Store {
    fn drop(&mut self) {
        if self.deadline.is_none() && self.db.total_changes() > 0 {
            // It is safe in the log either way.
            drop(self.checkpoint());
        }
    }
}
