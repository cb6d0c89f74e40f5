//! What a hook before a call could have something to say about, as hashes in a file beside the store: the key words of
//! notes, and the jobs that have hung. With it, most such hooks need not open the store.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Lookup, Store};
use crate::model::{Episode, ProjectId};
use crate::shell::Job;
use crate::support::home::{append_privately, replace_file};
use crate::support::key::Key;

const FILE: &str = "watchlist";
const HEADING: &str = "notes and hangs\n";

/// `None` if it is missing, as after a backup of the database alone. Then any job may have hung.
pub struct Watchlist(Option<String>);

fn line(key: Key) -> String {
    format!("{key}\n")
}

fn word_line(word: &str) -> String {
    line(Key::of(["watched", word]))
}

fn hang_line(lesson: &Episode) -> Option<String> {
    let has_other_form = lesson.fix.as_ref().is_some_and(|fix| fix.command.is_some());
    lesson.job.as_ref().filter(|_| has_other_form && lesson.is_costly()).map(|job| line(job.key()))
}

impl Watchlist {
    pub fn read(folder: &Path) -> Self {
        Self(fs::read_to_string(folder.join(FILE)).ok().filter(|list| list.starts_with(HEADING)))
    }

    pub fn has_word<'a>(&self, mut words: impl Iterator<Item = &'a str>) -> bool {
        self.0.as_ref().is_some_and(|list| words.any(|word| list.contains(&word_line(word))))
    }

    pub fn may_have_hung(&self, job: &Job) -> bool {
        self.0.as_ref().is_none_or(|list| list.contains(&line(job.key())))
    }
}

impl Store {
    fn watchlist_file(&self) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join(FILE))
    }

    /// Under the store's lock, so that two processes do not undo each other's.
    pub fn write_watchlist(&self) -> Result<()> {
        let Some(file) = self.watchlist_file() else { return Ok(()) };
        self.write(|| {
            let notes = self.find(ProjectId::UNKNOWN, Lookup::AnyBefore, u32::MAX)?;
            let words = notes.iter().flat_map(|note| &note.trigger).flat_map(|trigger| trigger.keys());
            let lessons = self.select("instr(body, '\"command\":{')", [])?;
            let lines = words.map(|word| word_line(&word)).chain(lessons.iter().filter_map(hang_line));
            replace_file(&file, HEADING.to_owned() + &lines.collect::<String>())
        })
    }

    pub fn restore_watchlist(&self) -> Result<()> {
        let is_missing = self.folder.as_ref().is_some_and(|folder| Watchlist::read(folder).0.is_none());
        if is_missing { self.write_watchlist() } else { Ok(()) }
    }

    /// Before the lesson is committed, so that the list is never too short.
    pub(super) fn watch_for(&self, lesson: &Episode) -> Result<()> {
        if let Some((file, line)) = hang_line(lesson).and_then(|line| Some((self.watchlist_file()?, line)))
            && fs::read_to_string(&file).is_ok_and(|list| !list.contains(&line))
        {
            append_privately(&file)?.write_all(line.as_bytes())?;
        }
        Ok(())
    }
}
