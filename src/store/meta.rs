//! Small facts about the store itself, each a number under a hashed name.

use anyhow::Result;
use rusqlite::params;

use super::Store;
use crate::model::ProjectId;
use crate::support::clock::Time;
use crate::support::key::Key;

#[derive(Clone, Copy)]
pub enum Meta<'a> {
    /// The checkout that was last seen in a folder, or the project that has a remote.
    Alias(&'a str),
    /// A line that passing runs of the project print.
    Usual(ProjectId, Key),
    /// When a lesson's uid, or a diagnostic's fingerprint, was forgotten.
    Forgotten(ProjectId, Key),
    /// A program that a hook found on its PATH while the agent's shell did not.
    OnlyHookFinds(&'a str),
    /// The project that a checkout last came to this one from.
    Joined(ProjectId),
    /// Up to when a thread's steps were recorded and have been deleted since.
    Horizon(Key),
    /// When a hook first saw a thread.
    Live(Key),
    /// How far a transcript was learned: its file size, bytes or lines.
    Transcript(Key, &'a str),
    Setting(&'a str),
}

impl Meta<'_> {
    fn key(self) -> Key {
        match self {
            Self::Alias(name) => Key::of(["alias", name]),
            Self::Usual(project, key) => key.within(&format!("usual {project}")),
            Self::Forgotten(project, key) => key.within(&format!("forgotten {project}")),
            Self::OnlyHookFinds(program) => Key::of(["only a hook finds", program]),
            Self::Joined(project) => Key::of(["joined", &project.to_string()]),
            Self::Horizon(thread) => thread.within("horizon"),
            Self::Live(thread) => thread.within("live"),
            Self::Transcript(file, measure) => file.within(measure),
            Self::Setting(name) => Key::of(["setting", name]),
        }
    }
}

impl Store {
    pub fn meta(&self, name: Meta) -> Result<Option<i64>> {
        self.one("SELECT value FROM marks WHERE key = ?", [name.key()])
    }

    pub fn set_meta(&self, name: Meta, value: i64, expires: Option<Time>) -> Result<()> {
        self.run("REPLACE INTO marks VALUES (?, ?, ?)", params![name.key(), value, expires.map(|time| time.0)])
            .map(drop)
    }
}
