//! One link of the guard's SHA-256 hash chain.

use std::hash::{BuildHasher, RandomState};
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::model::{AuditId, ProjectId};
use crate::rules::Decision;
use crate::support::clock::Time;
use crate::support::key::{Key, sha256};

/// What was done about a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    #[default]
    Warn,
    Ask,
    Deny,
    Correct,
}

impl From<Decision> for Measure {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Warn => Self::Warn,
            Decision::Ask => Self::Ask,
            Decision::Deny => Self::Deny,
        }
    }
}

/// The chain covers a salted digest of `detail`, not the text, so that `forget` can erase the text and its salt.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    pub number: AuditId,
    pub at: Time,
    pub project: ProjectId,
    pub session: Key,
    pub thread: Key,
    pub call: Key,
    pub decision: Measure,
    pub rule: String,
    pub detail: String,
    pub salt: String,
    pub digest: String,
    pub previous: String,
    pub hash: String,
}

impl Entry {
    pub fn seal(&mut self, number: AuditId, previous: &str) {
        self.salt = format!("{:016x}", RandomState::new().hash_one(number));
        self.digest = sha256(self.salt.clone() + &self.detail);
        (self.number, self.previous) = (number, previous.to_owned());
        self.hash = self.expected_hash();
    }

    fn expected_hash(&self) -> String {
        let Self { number, at, project, session, thread, call, decision, rule, digest, previous, .. } = self;
        let decision = match decision {
            Measure::Warn => "Warn",
            Measure::Ask => "Ask",
            Measure::Deny => "Deny",
            Measure::Correct => "Correct",
        };
        sha256(format!(
            "{previous}\n{number}\n{at}\n{project}\n{session}\n{thread}\n{call}\n{decision}\n{rule}\n{digest}"
        ))
    }
}

/// The error names the first entry that is changed, missing or out of place.
pub fn verify(entries: &[Entry], span: RangeInclusive<AuditId>) -> Result<()> {
    let mut previous = None;
    for (entry, number) in entries.iter().zip(span.start().0..) {
        ensure!(entry.number.0 == number, "audit entry {number} is missing or out of place");
        let is_erased = entry.detail.is_empty() && entry.salt.is_empty();
        let intact = entry.hash == entry.expected_hash()
            && (is_erased || entry.digest == sha256(entry.salt.clone() + &entry.detail));
        ensure!(intact, "audit entry {number} was changed");
        ensure!(
            previous.is_none_or(|hash| hash == &entry.previous),
            "audit entry {number} does not follow the one before it"
        );
        previous = Some(&entry.hash);
    }
    let last = entries.last().map_or(AuditId(span.start().0 - 1), |entry| entry.number);
    ensure!(last == *span.end(), "the audit trail ends at entry {last}, and should end at {}", span.end());
    Ok(())
}
