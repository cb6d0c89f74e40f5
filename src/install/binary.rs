//! Which file the hooks run. It must be the native binary, and stay where it is.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use super::line::NAME;
use crate::support::home::{Home, replace_file};

fn own() -> Result<PathBuf> {
    env::current_exe().context("cannot tell where onceburned is installed")
}

/// `npx` and `uvx` keep these in a cache, and a project's own come and go.
fn is_in_a_package(file: &Path) -> bool {
    file.iter().any(|part| part == "node_modules")
        || file.ancestors().nth(2).is_some_and(|env| env.join("pyvenv.cfg").exists())
}

/// This binary under its name on the PATH. A package manager's link outlives the version that it leads to.
pub fn on_path() -> Option<PathBuf> {
    let (own, path) = (own().ok()?, env::var_os("PATH")?);
    let mut links = env::split_paths(&path).filter_map(|folder| Some(folder.join(own.file_name()?)));
    links.find(|link| {
        link.is_absolute() && !is_in_a_package(link) && link.canonicalize().ok() == own.canonicalize().ok()
    })
}

/// Where a binary that came in a package is copied to.
pub fn copy(home: &Home) -> PathBuf {
    home.data.join("bin").join(NAME).with_extension(env::consts::EXE_EXTENSION)
}

pub fn for_hooks(home: &Home) -> Result<PathBuf> {
    let own = own()?;
    Ok(on_path().unwrap_or(if is_in_a_package(&own) { copy(home) } else { own }))
}

pub fn is_this_program(file: &Path) -> Result<bool> {
    Ok(fs::read(file).ok() == Some(fs::read(own()?)?))
}

pub fn write_copy(home: &Home) -> Result<()> {
    let (own, copy) = (own()?, copy(home));
    // Windows lets a program that is running be renamed, but not replaced.
    if cfg!(windows) && copy.exists() {
        fs::rename(&copy, copy.with_extension("old"))?;
    }
    replace_file(&copy, fs::read(&own)?)?;
    Ok(fs::set_permissions(copy, fs::metadata(own)?.permissions())?)
}
