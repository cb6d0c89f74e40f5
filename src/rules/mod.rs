//! The rule book: the files of `rules/`, embedded, and the user's packs, which have the same format and come first.

mod packs;
mod pattern;
mod schema;

use std::path::Path;
use std::sync::{LazyLock, PoisonError, RwLock};

use anyhow::{Error, Result};
pub use packs::{PackFile, read_packs};
pub use pattern::Pattern;
pub use schema::*;

/// Each file is parsed only when a hook first needs it.
macro_rules! embedded {
    ($file:literal) => {
        LazyLock::new(|| {
            serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/", $file, ".json")))
                .expect("tests check the embedded rules")
        })
    };
}

static FAILURES: LazyLock<Pack> = embedded!("failures");
static CAUSES: LazyLock<Pack> = embedded!("causes");
static INTENTS: LazyLock<Pack> = embedded!("intents");
static EDITS: LazyLock<Pack> = embedded!("edits");
static SECRETS: LazyLock<Pack> = embedded!("secrets");
static GUARD: LazyLock<Pack> = embedded!("guard");
pub static SHELL: LazyLock<Shell> = embedded!("shell");
pub static FILES: LazyLock<Files> = embedded!("files");
pub static CREDENTIALS: LazyLock<Credentials> = embedded!("credentials");
pub static BYPASSES: LazyLock<Bypasses> = embedded!("bypasses");
static USER: RwLock<&[PackFile]> = RwLock::new(&[]);

fn with_packs<T: 'static>(built_in: &'static Pack, list: fn(&Pack) -> &Vec<T>) -> impl Iterator<Item = &'static T> {
    user_packs().iter().map(|pack| &pack.rules).chain([built_in]).flat_map(list)
}

pub fn user_packs() -> &'static [PackFile] {
    *USER.read().unwrap_or_else(PoisonError::into_inner)
}

pub fn failures() -> impl Iterator<Item = &'static Failure> {
    with_packs(&FAILURES, |pack| &pack.failure)
}

pub fn causes() -> impl Iterator<Item = &'static CauseRule> {
    with_packs(&CAUSES, |pack| &pack.cause)
}

pub fn intents() -> impl Iterator<Item = &'static Intent> {
    with_packs(&INTENTS, |pack| &pack.intent)
}

pub fn edit_intents() -> impl Iterator<Item = &'static EditIntent> {
    with_packs(&EDITS, |pack| &pack.edit)
}

pub fn secrets() -> impl Iterator<Item = &'static Secret> {
    with_packs(&SECRETS, |pack| &pack.secret)
}

pub fn guards() -> impl Iterator<Item = &'static GuardRule> {
    with_packs(&GUARD, |pack| &pack.guard)
}

pub fn is_built_in(rule: &GuardRule) -> bool {
    GUARD.guard.iter().any(|own| std::ptr::eq(own, rule))
}

/// Puts the packs in `folder` into the book. A broken rule is left out, unless it names secrets, which would then be kept.
pub fn install_packs(folder: &Path) -> Result<()> {
    let packs = read_packs(folder);
    let state = |pack: &PackFile| (pack.text.clone(), pack.broken.len());
    // Rules are lent for the life of the process, so an old book is never freed; only an edit makes a new one.
    if !packs.iter().map(state).eq(user_packs().iter().map(state)) {
        *USER.write().unwrap_or_else(PoisonError::into_inner) = packs.leak();
    }
    match user_packs().iter().find(|pack| pack.lacks_secret_rules).and_then(|pack| pack.broken.first()) {
        Some(error) => Err(Error::msg(format!("a pack with secret rules is broken: {error:#}"))),
        None => Ok(()),
    }
}
