//! The rule book: the files of `rules/`, embedded, and the user's packs, which have the same format and come first.

mod pattern;
mod schema;

use std::fs;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use anyhow::{Error, Result};
pub use pattern::Pattern;
pub use schema::*;

use crate::home::read_if_present;
use crate::settings::parse_toml;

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
pub static BYPASSES: LazyLock<Bypasses> = embedded!("bypasses");
static USER: OnceLock<Vec<Pack>> = OnceLock::new();

fn with_packs<T: 'static>(built_in: &'static Pack, list: fn(&Pack) -> &Vec<T>) -> impl Iterator<Item = &'static T> {
    USER.get().into_iter().flatten().chain([built_in]).flat_map(list)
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

/// Adds the packs in `folder` to the book. A broken one is left out, unless it names secrets, which would then be kept.
pub fn install_packs(folder: &Path) -> Result<()> {
    let (packs, broken) = read_packs(folder);
    USER.get_or_init(|| packs);
    broken.into_iter().find(|error| error.is::<LostSecretRules>()).map_or(Ok(()), Err)
}

#[derive(Debug)]
struct LostSecretRules;

impl std::fmt::Display for LostSecretRules {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a pack with secret rules is broken")
    }
}

pub fn read_packs(folder: &Path) -> (Vec<Pack>, Vec<Error>) {
    let (mut packs, mut broken) = (Vec::new(), Vec::new());
    for file in crate::home::files_in(folder, "toml") {
        match read_pack(&file) {
            Ok(pack) => packs.push(pack),
            Err(error) => broken.push(error),
        }
    }
    (packs, broken)
}

fn read_pack(file: &Path) -> Result<Pack> {
    // A cloned repository could hold a link to a pipe or a device here.
    let ordinary = fs::metadata(file).is_ok_and(|found| found.is_file() && found.len() <= 1 << 20);
    anyhow::ensure!(ordinary, "{}: a rule pack is an ordinary file of at most 1 MB", file.display());
    let text = read_if_present(file)?.unwrap_or_default();
    parse_toml(&text, file)
        .map_err(|error| if text.contains("[[secret]]") { error.context(LostSecretRules) } else { error })
}
