//! The bounded log of what went wrong inside hooks, which may not use stderr. `doctor` reads it.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::clock::Time;
use crate::home::create_private_dir;
use crate::key::Key;
use crate::observe::redact::redact;
use crate::text::{clip, one_line};

const LOG: &str = "faults.jsonl";
const LIMIT: u64 = 64 << 10;

#[derive(Debug, Serialize, Deserialize)]
pub struct Fault {
    pub at: Time,
    pub client: String,
    /// The payload was at fault, and not the store or the settings.
    pub is_payload: bool,
    pub message: String,
}

impl Fault {
    pub fn new(at: Time, client: &str, is_payload: bool, error: &anyhow::Error) -> Self {
        Self { at, client: client.into(), is_payload, message: clip(&redact(&one_line(&super::describe(error))), 300) }
    }

    pub fn log(&self, data: &Path) -> Result<()> {
        create_private_dir(data)?;
        let file = data.join(LOG);
        if fs::metadata(&file).is_ok_and(|log| log.len() > LIMIT) {
            let lines: Vec<String> =
                fs::read_to_string(&file).unwrap_or_default().lines().map(|line| format!("{line}\n")).collect();
            fs::write(&file, lines[lines.len() / 2..].concat())?;
        }
        let line = serde_json::to_string(self)? + "\n";
        Ok(fs::OpenOptions::new().create(true).append(true).open(file)?.write_all(line.as_bytes())?)
    }
}

pub fn recent(data: &Path, since: Time) -> Vec<Fault> {
    let log = fs::read_to_string(data.join(LOG)).unwrap_or_default();
    log.lines().filter_map(|line| serde_json::from_str::<Fault>(line).ok()).filter(|fault| fault.at > since).collect()
}

pub fn clear(data: &Path) -> Result<()> {
    let log = data.join(LOG);
    Ok(if log.exists() { fs::remove_file(log) } else { Ok(()) }?)
}

/// True only the first time that it is asked about `message`. A file keeps count, since the store may be what is broken.
pub fn is_news(data: &Path, message: &str) -> Result<bool> {
    let folder = data.join("told");
    create_private_dir(&folder)?;
    match fs::File::create_new(folder.join(Key::of([message]).to_string())) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Ok(false),
        created => Ok(created.map(|_| true)?),
    }
}
