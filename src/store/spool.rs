//! Where a hook leaves its work when the store will not take it: one file each, picked up by a later run.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::Actor;
use crate::rules::Rules;
use crate::support::home::{create_private_dir, files_in, replace_file};
use crate::support::key::Key;

const LIMIT: usize = 2000;

pub fn put(data: &Path, actor: &Actor, entry: &impl Serialize) -> Result<()> {
    let folder = data.join("spool");
    create_private_dir(&folder)?;
    let earlier = waiting(data);
    ensure!(earlier.len() < LIMIT, "the spool is full, so this step is lost");
    let file = tempfile::NamedTempFile::new_in(&folder)?;
    fs::write(&file, serde_json::to_vec(entry)?)?;
    // The clock may have been set back.
    let last = earlier.last().and_then(|file| file.file_name()?.to_str()?.split('-').next()?.parse::<u128>().ok());
    let nanos = SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos().max(last.unwrap_or(0) + 1);
    file.persist(folder.join(format!("{nanos:020}-{}-of-{}.json", actor.call, actor.thread)))?;
    Ok(())
}

/// Oldest first.
pub fn waiting(data: &Path) -> Vec<PathBuf> {
    files_in(&data.join("spool"), "json")
}

pub fn may_be_of(file: &Path, thread: Key) -> bool {
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    name.split_once("-of-").is_none_or(|(_, own)| own == thread.to_string())
}

/// `None` if another process has taken it.
pub fn read<T: DeserializeOwned>(file: &Path) -> Option<Result<T>> {
    Some(serde_json::from_slice(&fs::read(file).ok()?).context("a step in the spool was damaged, and is lost"))
}

pub fn redact(data: &Path, rules: &Rules) -> Result<()> {
    for file in waiting(data) {
        if let Some(Ok(mut entry)) = read(&file)
            && crate::privacy::record::redact(&mut entry, rules)
        {
            replace_file(&file, entry.to_string())?;
        }
    }
    Ok(())
}
