//! The key words of all notes that come before a command, as hashes in a file beside the store. With it a hook knows,
//! without opening the store, that no such note matches.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::{Lookup, Store};
use crate::model::ProjectId;
use crate::support::home::{remove_if_present, replace_file};
use crate::support::key::Key;

const FILE: &str = "watchlist";

fn line(word: &str) -> String {
    format!("{}\n", Key::of(["watched", word]))
}

pub fn has_any<'a>(folder: &Path, mut words: impl Iterator<Item = &'a str>) -> bool {
    fs::read_to_string(folder.join(FILE)).is_ok_and(|list| words.any(|word| list.contains(&line(word))))
}

impl Store {
    /// Under the store's lock, so that two processes do not undo each other's.
    pub fn write_watchlist(&self) -> Result<()> {
        let Some(file) = self.folder.as_ref().map(|folder| folder.join(FILE)) else { return Ok(()) };
        self.write(|| {
            let notes = self.find(ProjectId::UNKNOWN, Lookup::AnyBefore, u32::MAX)?;
            let list: String = notes
                .iter()
                .flat_map(|note| &note.trigger)
                .flat_map(|trigger| trigger.keys())
                .map(|word| line(&word))
                .collect();
            if list.is_empty() { remove_if_present(&file) } else { replace_file(&file, list) }
        })
    }

    /// A backup may hold the database alone.
    pub fn restore_watchlist(&self) -> Result<()> {
        let is_missing = self.folder.as_ref().is_some_and(|folder| !folder.join(FILE).exists());
        if is_missing && !self.find_ids(ProjectId::UNKNOWN, Lookup::AnyBefore, 1)?.is_empty() {
            self.write_watchlist()?;
        }
        Ok(())
    }
}
