//! Small facts about the store itself, each a number under a hashed name.

use anyhow::Result;
use rusqlite::params;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};

use super::Store;
use crate::clock::Time;
use crate::episode::Id;
use crate::key::Key;

#[derive(Clone, Copy)]
pub enum Mark<'a> {
    /// The checkout that was last seen in a folder, or the project that has a remote.
    Alias(&'a str),
    /// A line that passing runs of the project print.
    Usual(Id, Key),
    /// When a lesson's uid, or a diagnostic's fingerprint, was forgotten.
    Forgotten(Id, Key),
    /// The project that a checkout last came to this one from.
    Joined(Id),
    /// Up to when a thread's steps were recorded and have been deleted since.
    Horizon(Key),
    /// When a hook first saw a thread.
    Live(Key),
    /// How far a transcript was learned: its file size, bytes or lines.
    Transcript(Key, &'a str),
    Setting(&'a str),
}

impl Mark<'_> {
    fn key(self) -> Key {
        match self {
            Self::Alias(name) => Key::of(["alias", name]),
            Self::Usual(project, key) => key.within(&format!("usual {project}")),
            Self::Forgotten(project, key) => key.within(&format!("forgotten {project}")),
            Self::Joined(project) => Key::of(["joined", &project.to_string()]),
            Self::Horizon(thread) => thread.within("horizon"),
            Self::Live(thread) => thread.within("live"),
            Self::Transcript(file, measure) => file.within(measure),
            Self::Setting(name) => Key::of(["setting", name]),
        }
    }
}

impl Store {
    pub fn mark(&self, mark: Mark) -> Result<Option<i64>> {
        self.one("SELECT value FROM marks WHERE key = ?", [mark.key()])
    }

    pub fn set_mark(&self, mark: Mark, value: i64, expires: Option<Time>) -> Result<()> {
        self.run("REPLACE INTO marks VALUES (?, ?, ?)", params![mark.key(), value, expires.map(|time| time.0)])
            .map(drop)
    }
}

impl ToSql for Key {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(assign)
    }
}

impl FromSql for Key {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        value.as_i64().map(Self)
    }
}
