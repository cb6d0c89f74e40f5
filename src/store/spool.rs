//! Where a hook leaves its work when the store will not take it: one file each, picked up by a later run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::home::create_private_dir;
use crate::thread::Actor;

const LIMIT: usize = 2000;

pub fn put(data: &Path, actor: &Actor, entry: &impl Serialize) -> Result<()> {
    let folder = data.join("spool");
    create_private_dir(&folder)?;
    ensure!(fs::read_dir(&folder)?.count() < LIMIT, "the spool is full, so this step is lost");
    let file = tempfile::NamedTempFile::new_in(&folder)?;
    fs::write(&file, serde_json::to_vec(entry)?)?;
    file.persist(folder.join(format!("{:015}-{}.json", actor.at.0, actor.call)))?;
    Ok(())
}

/// Oldest first.
pub fn waiting(data: &Path) -> Vec<PathBuf> {
    crate::home::files_in(&data.join("spool"), "json")
}

/// `None` if another process has taken it, or it is damaged.
pub fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}
