//! Where our files live, and how they are written. Every environment variable of ours is read here.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use directories::BaseDirs;

/// The folders of one memory.
#[derive(Clone, Debug)]
pub struct Home {
    /// The user's home folder, which recorded paths call `~`.
    pub user: PathBuf,
    /// Holds the store.
    pub data: PathBuf,
    /// Holds `config.toml`, and the rule packs in `rules/`.
    pub config: PathBuf,
}

impl Home {
    /// Everything in one folder, apart from the user's own memory.
    pub fn in_folder(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = std::path::absolute(folder)?;
        Ok(Self { data: folder.clone(), config: folder, ..Self::find()? })
    }

    /// The user's own, which the `onceburned` command and its hooks use.
    pub fn find() -> Result<Self> {
        let base = BaseDirs::new().context("cannot find your home folder: set HOME")?;
        let own = path_variable("ONCEBURNED_HOME");
        Ok(Self {
            // As the clients find it, which on Windows is by USERPROFILE.
            user: env::home_dir().unwrap_or(base.home_dir().to_owned()),
            data: own.clone().unwrap_or_else(|| base.data_local_dir().join("onceburned")),
            config: own.unwrap_or_else(|| base.config_dir().join("onceburned")),
        })
    }

    pub(crate) fn settings_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub(crate) fn packs(&self) -> PathBuf {
        self.config.join("rules")
    }
}

pub fn hooks_disabled() -> bool {
    env::var_os("ONCEBURNED_DISABLE").is_some_and(|value| !value.is_empty() && value != "0")
}

pub fn path_variable(name: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(name)?).ok()
}

/// A missing file is `None`, not an error.
pub fn read_if_present(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        text => text.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

pub fn remove_if_present(path: &Path) -> Result<()> {
    if path.exists() {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))
    } else {
        Ok(())
    }
}

/// Sorted by name. A missing folder has none.
pub fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = entries.filter(|file| file.extension().is_some_and(|end| end == extension)).collect();
    files.sort();
    files
}

pub fn create_private_dir(path: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).with_context(|| format!("cannot create {}", path.display()))
}

/// A file that this creates is owner-only.
pub fn append_privately(path: &Path) -> io::Result<fs::File> {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

/// Replaces a file in one step, keeping its permissions, and any link that leads to it.
pub fn replace_file(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let folder = |path: &Path| path.parent().unwrap_or(Path::new(".")).to_owned();
    let write = || -> Result<()> {
        let dangling = || fs::read_link(path).map(|target| folder(path).join(target));
        let target = fs::canonicalize(path).or_else(|_| dangling()).unwrap_or_else(|_| path.to_owned());
        create_private_dir(&folder(&target))?;
        let mut file = tempfile::NamedTempFile::new_in(folder(&target))?;
        file.write_all(bytes.as_ref())?;
        if let Ok(old) = fs::metadata(&target) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_all()?;
        file.persist(&target)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// `-` is standard input.
pub fn open_input(path: &Path) -> Result<Box<dyn io::BufRead>> {
    if path == "-" {
        return Ok(Box::new(io::stdin().lock()));
    }
    Ok(Box::new(io::BufReader::new(fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?)))
}
