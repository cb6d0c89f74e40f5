//! The rule book: the files of `rules/`, embedded, and the user's packs, which have the same format and come first.

mod heavy;
mod intent;
mod lists;
mod packs;
mod pattern;
mod schema;

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, bail};
pub use intent::Intent;
pub use lists::*;
pub use packs::{PackFile, read_packs};
pub use pattern::Groups;
pub use schema::*;

use crate::support::text::extension;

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

/// The rules that a user's packs can add to. By default, only the built-in ones.
#[derive(Debug, Default)]
pub struct Rules {
    pub packs: Vec<PackFile>,
}

impl Rules {
    pub fn read(folder: &Path) -> Self {
        Self { packs: read_packs(folder) }
    }

    /// A broken rule is only left out, unless it names secrets, which would then be kept.
    pub fn ensure_secrets_are_known(&self) -> Result<()> {
        match self.packs.iter().find(|pack| pack.lacks_secret_rules).and_then(|pack| pack.broken.first()) {
            Some(error) => bail!("a pack with secret rules is broken: {error:#}"),
            None => Ok(()),
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        fn state(pack: &PackFile) -> (&str, usize) {
            (&pack.text, pack.broken.len())
        }
        self.packs.iter().map(state).eq(other.packs.iter().map(state))
    }

    fn with_packs<T: 'static>(&self, built_in: &'static Pack, list: fn(&Pack) -> &Vec<T>) -> impl Iterator<Item = &T> {
        self.packs.iter().map(|pack| &pack.rules).chain([built_in]).flat_map(list)
    }

    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.with_packs(&FAILURES, |pack| &pack.failure)
    }

    pub fn causes(&self) -> impl Iterator<Item = &CauseRule> {
        self.with_packs(&CAUSES, |pack| &pack.cause)
    }

    pub fn intents(&self) -> impl Iterator<Item = &IntentRule> {
        self.with_packs(&INTENTS, |pack| &pack.intent)
    }

    pub fn edit_intents(&self) -> impl Iterator<Item = &EditIntent> {
        self.with_packs(&EDITS, |pack| &pack.edit)
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        self.with_packs(&SECRETS, |pack| &pack.secret)
    }

    pub fn guards(&self) -> impl Iterator<Item = &GuardRule> {
        self.with_packs(&GUARD, |pack| &pack.guard)
    }
}

pub fn is_built_in(rule: &GuardRule) -> bool {
    GUARD.guard.iter().any(|own| std::ptr::eq(own, rule))
}

pub fn language_of(file: &str) -> Option<&'static str> {
    let extension = extension(file)?;
    FILES.languages.iter().find(|(_, known)| known.split(' ').any(|known| known == extension)).map(|(name, _)| *name)
}
