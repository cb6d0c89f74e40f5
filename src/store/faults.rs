//! The bounded log of what went wrong inside hooks, which may not use stderr. `doctor` reads it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::privacy::redact;
use crate::rules::Rules;
use crate::support::clock::{DAY, Time};
use crate::support::home::{append_privately, create_private_dir, remove_if_present, replace_file};
use crate::support::key::Key;
use crate::support::text::{clip, one_line};

const LOG: &str = "faults.jsonl";
/// Empty, so that it can be made on a full disk.
const LOSS: &str = "steps-were-lost";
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
    pub fn new(at: Time, client: &str, is_payload: bool, error: &anyhow::Error, rules: &Rules) -> Self {
        Self {
            at,
            client: client.into(),
            is_payload,
            message: clip(&redact(&one_line(&super::describe(error)), rules), 300),
        }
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
        Ok(append_privately(&file)?.write_all(line.as_bytes())?)
    }
}

pub fn recent(data: &Path, since: Time) -> Vec<Fault> {
    let log = fs::read_to_string(data.join(LOG)).unwrap_or_default();
    log.lines().filter_map(|line| serde_json::from_str::<Fault>(line).ok()).filter(|fault| fault.at > since).collect()
}

pub fn redact_log(data: &Path, rules: &Rules) -> Result<()> {
    let mut faults = recent(data, Time(0));
    if faults.iter().any(|fault| redact(&fault.message, rules) != fault.message) {
        faults.iter_mut().for_each(|fault| fault.message = redact(&fault.message, rules).into());
        replace_file(&data.join(LOG), faults.iter().map(|fault| format!("{}\n", json!(fault))).collect::<String>())?;
    }
    Ok(())
}

pub fn note_loss(data: &Path) -> Result<()> {
    Ok(append_privately(&data.join(LOSS))?.set_modified(std::time::SystemTime::now())?)
}

/// When a step could last be neither stored nor spooled.
pub fn last_loss(data: &Path) -> Option<Time> {
    changed_at(&data.join(LOSS))
}

fn changed_at(file: &Path) -> Option<Time> {
    Some(time::OffsetDateTime::from(fs::metadata(file).ok()?.modified().ok()?).into())
}

pub fn clear_log(data: &Path) -> Result<()> {
    remove_if_present(&data.join(LOG))
}

pub fn clear(data: &Path) -> Result<()> {
    clear_log(data).and(remove_if_present(&data.join(LOSS)))
}

/// True only the first time that it is asked about `message`. A file keeps count, since the store may be what is broken.
pub fn is_news(data: &Path, message: &str) -> Result<bool> {
    create_private_dir(&data.join("told"))?;
    match fs::File::create_new(receipt(data, message)) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Ok(false),
        created => Ok(created.map(|_| true)?),
    }
}

/// Likewise, but once a day: a disk that fills up again is news again.
pub fn is_news_today(data: &Path, message: &str, now: Time) -> Result<bool> {
    if changed_at(&receipt(data, message)).is_some_and(|told| now.since(told) > DAY) {
        fs::remove_file(receipt(data, message))?;
    }
    is_news(data, message)
}

fn receipt(data: &Path, message: &str) -> PathBuf {
    data.join("told").join(Key::of([message]).to_string())
}
