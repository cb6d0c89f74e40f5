//! The ways in which the store can fail.

use rusqlite::ErrorCode;

use crate::support::text::counted;

#[derive(Debug)]
pub struct Unreadable(pub u32);

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} of the store could not be read", counted(self.0, "damaged record"))
    }
}

#[derive(Debug)]
pub struct Newer(pub usize);

impl std::fmt::Display for Newer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "it has format {}, from a newer release; upgrade onceburned", self.0)
    }
}

pub fn failure(code: i32, message: &str) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(rusqlite::ffi::Error::new(code), Some(message.into()))
}

fn sqlite_code(error: &anyhow::Error) -> Option<ErrorCode> {
    match error.downcast_ref::<rusqlite::Error>()? {
        rusqlite::Error::SqlInputError { error, .. } => Some(error.code),
        other => other.sqlite_error_code(),
    }
}

/// The whole chain of causes, but for the one in which SQLite repeats itself.
pub fn describe(error: &anyhow::Error) -> String {
    let causes = error
        .chain()
        .filter(|cause| !cause.is::<rusqlite::ffi::Error>())
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ");
    if error.chain().next().is_some_and(|outermost| outermost.is::<rusqlite::Error>()) {
        format!("the store failed: {causes}")
    } else {
        causes
    }
}

pub fn is_busy(error: &anyhow::Error) -> bool {
    matches!(sqlite_code(error), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
}

/// A plain SQL error means that the tables are not as we made them.
pub fn is_ruined(error: &anyhow::Error) -> bool {
    error.is::<Unreadable>()
        || matches!(sqlite_code(error), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt | ErrorCode::Unknown))
}

/// The store failed, and not the work that it was given.
pub fn is_down(error: &anyhow::Error) -> bool {
    sqlite_code(error).is_some_and(|code| code != ErrorCode::ConstraintViolation)
}
