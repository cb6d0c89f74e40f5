//! Moments in time. Only the edges call [`Time::now`]; everything else is handed the time.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

const SECOND: i64 = 1000;
pub const HOUR: i64 = 3600 * SECOND;
pub const DAY: i64 = 24 * HOUR;
pub const WEEK: i64 = 7 * DAY;

/// Milliseconds since 1970; RFC 3339 in JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Time(pub i64);

impl Time {
    /// By the system's clock.
    pub fn now() -> Self {
        OffsetDateTime::now_utc().into()
    }

    pub(crate) fn minus(self, millis: i64) -> Self {
        Self(self.0 - millis)
    }

    pub(crate) fn since(self, earlier: Self) -> i64 {
        self.0 - earlier.0
    }

    pub(crate) fn ago(self, now: Self) -> String {
        match now.since(self) / DAY {
            ..1 => "today".into(),
            1 => "yesterday".into(),
            days @ ..14 => format!("{days} days ago"),
            days @ ..61 => format!("{} weeks ago", days / 7),
            days => format!("{} months ago", days / 30),
        }
    }

    /// `2027-01-02 15:04:05`, in UTC.
    pub(crate) fn to_seconds(self) -> String {
        self.to_string().replace('T', " ").chars().take(19).collect()
    }
}

impl From<OffsetDateTime> for Time {
    fn from(moment: OffsetDateTime) -> Self {
        Self((moment.unix_timestamp_nanos() / 1_000_000) as i64)
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let full = if text.len() == "2027-01-02".len() { &format!("{text}T00:00:00Z") } else { text };
        let moment = OffsetDateTime::parse(full, &Rfc3339).ok();
        moment.map(Self::from).context("expected a date such as 2027-01-31 or 2027-01-31T12:00:00Z")
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let moment = OffsetDateTime::from_unix_timestamp_nanos(i128::from(self.0) * 1_000_000).ok();
        f.write_str(&moment.and_then(|moment| moment.format(&Rfc3339).ok()).unwrap_or_default())
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time.to_string()
    }
}

impl TryFrom<String> for Time {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}
