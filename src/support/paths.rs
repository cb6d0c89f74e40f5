//! Paths as a shell reads them, and what the file system says of one.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::clock::Time;

/// Where `path`, as a command or a setting writes it, leads from the folder `base`. Links are not followed.
pub fn resolve(base: &Path, path: &str, user_home: &Path) -> PathBuf {
    tidy(&base.join(expanded(path, user_home)))
}

/// A path as a shell would read it, with the home folder put in.
pub fn expanded(path: &str, user_home: &Path) -> PathBuf {
    let end = if path.starts_with("${") { path.find('}').map(|at| at + 1) } else { path.find(std::path::is_separator) };
    let (first, rest) = path.split_at(end.unwrap_or(path.len()));
    let variable = first
        .strip_prefix("${")
        .and_then(|inside| inside.split([':', '?', '%', '}']).next())
        .or(first.strip_prefix('$'));
    match variable.unwrap_or(first) {
        _ if variable.is_none() && !matches!(first, "~" | "%USERPROFILE%") => with_drive(path),
        "~" | "HOME" | "USERPROFILE" | "env:USERPROFILE" | "%USERPROFILE%" => {
            format!("{}{rest}", user_home.display()).into()
        }
        "PWD" | "(pwd)" => format!(".{rest}").into(),
        _ => path.into(),
    }
}

/// Git's bash on Windows writes `C:/a` as `/c/a`, and a URL as `/C:/a`.
pub fn with_drive(path: &str) -> PathBuf {
    match path.as_bytes() {
        [b'/', drive @ b'a'..=b'z'] | [b'/', drive @ b'a'..=b'z', b'/', ..] if cfg!(windows) => {
            format!("{}:/{}", drive.to_ascii_uppercase() as char, path.get(3..).unwrap_or_default()).into()
        }
        [b'/', ..] if cfg!(windows) && has_drive(&path[1..]) => path[1..].into(),
        _ => path.into(),
    }
}

/// Resolves `.` and `..` without asking the file system.
pub fn tidy(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut tidy, part| {
        match part {
            Component::ParentDir if tidy.file_name().is_some() && tidy.pop() || tidy.has_root() => {}
            part => tidy.push(part),
        }
        tidy
    })
}

pub fn real(path: &Path) -> PathBuf {
    let path = path.canonicalize().unwrap_or_else(|_| tidy(path));
    // Windows marks a canonical path, and no client does.
    path.to_str().and_then(|path| path.strip_prefix(r"\\?\")).map(PathBuf::from).unwrap_or(path)
}

/// 0 for what is not there, and on Windows.
pub fn inode(path: &Path) -> i64 {
    #[cfg(unix)]
    let number = |found: fs::Metadata| std::os::unix::fs::MetadataExt::ino(&found) as i64;
    #[cfg(not(unix))]
    let number = |_| 0;
    fs::metadata(path).map_or(0, number)
}

/// `None` where the file system does not say.
pub fn created_at(path: &Path) -> Option<Time> {
    let created = fs::metadata(path).ok()?.created().ok()?;
    Some(Time(created.duration_since(UNIX_EPOCH).ok()?.as_millis() as i64))
}

pub fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic())
}

/// Whether this process would find `program`. The agent's shell may have another PATH.
pub fn is_on_path(program: &str) -> bool {
    find_on_path(program).is_some()
}

pub fn find_on_path(program: &str) -> Option<PathBuf> {
    let name = format!("{program}{}", std::env::consts::EXE_SUFFIX);
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(&name)).find(|file| file.is_file())
}
