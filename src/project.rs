//! Which project a folder belongs to, found without running git.

use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::clock::Time;
use crate::text::file_name;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Project {
    /// The checkout or worktree that the agent is in.
    pub root: PathBuf,
    /// The main checkout, which all its worktrees share.
    pub main: PathBuf,
    /// `host/owner/name`, which all its clones share.
    pub remote: Option<String>,
}

impl Project {
    pub fn of(cwd: &Path, origin: Option<&Path>, user_home: &Path) -> Self {
        // A home folder kept in git does not make everything below it one project.
        let mut folders = cwd.ancestors().take_while(|&folder| folder == cwd || folder != user_home);
        folders.find_map(Self::in_git).unwrap_or_else(|| {
            let root = origin.filter(|&origin| cwd.starts_with(origin) && origin != user_home).unwrap_or(cwd);
            Self { root: root.to_owned(), main: real(root), remote: None }
        })
    }

    fn in_git(root: &Path) -> Option<Self> {
        let mut git = root.join(".git");
        if fs::metadata(&git).ok()?.is_file() {
            git = root.join(fs::read_to_string(&git).ok()?.strip_prefix("gitdir:")?.trim());
            if let Ok(common) = fs::read_to_string(git.join("commondir")) {
                git.push(common.trim());
            }
        }
        let git = real(&git);

        let main = git.parent().filter(|_| git.ends_with(".git")).unwrap_or(&git).to_owned();
        let remote = fs::read_to_string(git.join("config")).ok().and_then(|config| remote_in(&config, &main));
        Some(Self { root: root.to_owned(), main, remote })
    }

    /// What the team keeps in the repository: shared lessons, and guard rules under `rules/`.
    pub fn shared_folder(&self) -> PathBuf {
        self.root.join(".onceburned")
    }

    pub fn packs(&self) -> PathBuf {
        self.shared_folder().join("rules")
    }

    pub fn name(&self) -> String {
        file_name(self.remote.as_deref().unwrap_or(&self.main.to_string_lossy())).to_owned()
    }

    /// `path` as it is stored: relative to the project where it lies inside, and with forward slashes.
    pub fn relative(&self, cwd: &Path, path: &str) -> String {
        let full = if path.starts_with(['~', '$']) { PathBuf::from(path) } else { tidy(&cwd.join(with_drive(path))) };
        full.strip_prefix(&self.root).unwrap_or(&full).to_string_lossy().replace('\\', "/")
    }
}

/// `None` where the file system does not say.
pub fn cloned_at(checkout: &str) -> Option<Time> {
    let created = fs::metadata(Path::new(checkout).join(".git")).ok()?.created().ok()?;
    Some(Time(created.duration_since(std::time::UNIX_EPOCH).ok()?.as_millis() as i64))
}

fn real(path: &Path) -> PathBuf {
    let path = path.canonicalize().unwrap_or_else(|_| tidy(path));
    // Windows marks a canonical path, and no client does.
    path.to_str().and_then(|path| path.strip_prefix(r"\\?\")).map(PathBuf::from).unwrap_or(path)
}

/// A path as a shell would read it, with the home folder put in.
pub fn expanded(path: &str, user_home: &Path) -> PathBuf {
    let (first, rest) = path.split_at(path.find(std::path::is_separator).unwrap_or(path.len()));
    if matches!(first, "~" | "$HOME" | "${HOME}") || first.starts_with("${HOME:?") && first.ends_with('}') {
        format!("{}{rest}", user_home.display()).into()
    } else {
        with_drive(path)
    }
}

/// Git's bash on Windows writes `C:/a` as `/c/a`.
fn with_drive(path: &str) -> PathBuf {
    match path.as_bytes() {
        [b'/', drive @ b'a'..=b'z'] | [b'/', drive @ b'a'..=b'z', b'/', ..] if cfg!(windows) => {
            format!("{}:/{}", drive.to_ascii_uppercase() as char, path.get(3..).unwrap_or_default()).into()
        }
        _ => path.into(),
    }
}

/// Resolves `.` and `..` without asking the file system.
pub fn tidy(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut tidy, part| {
        match part {
            Component::ParentDir if tidy.pop() || tidy.has_root() => {}
            part => tidy.push(part),
        }
        tidy
    })
}

/// `origin`, or else the first remote. Others are left out: forks of one upstream can be unrelated.
fn remote_in(config: &str, checkout: &Path) -> Option<String> {
    let mut section = "";
    let mut urls = Vec::new();
    for line in config.lines().map(str::trim) {
        if line.starts_with('[') {
            section = line;
        } else if let Some((key, url)) = line.split_once('=')
            && section.starts_with("[remote ")
            && key.trim() == "url"
        {
            urls.push((!section.contains("\"origin\""), url.trim().trim_matches('"')));
        }
    }
    let (_, url) = urls.into_iter().min_by_key(|(other, _)| *other)?;
    Some(if url.starts_with('.') {
        without_protocol(&tidy(&checkout.join(url)).to_string_lossy())
    } else {
        without_protocol(url)
    })
}

/// One spelling for SSH and HTTPS, without credentials or port.
fn without_protocol(url: &str) -> String {
    let (has_scheme, rest) = url.split_once("://").map_or((false, url), |(_, rest)| (true, rest));
    let rest = rest.split('?').next().unwrap_or(rest).rsplit('@').next().unwrap_or(rest);
    let (host, path) = rest.split_once(if has_scheme { &['/'][..] } else { &[':', '/'] }).unwrap_or((rest, ""));
    let host = host.split(':').next().unwrap_or(host);
    format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_is_one_project() {
        for url in [
            "git@example.com:Acme/Shop.git",
            "https://example.com/acme/shop/",
            "ssh://git@example.com:22/acme/shop.git",
            "https://user:p4ss@example.com/acme/shop.git",
        ] {
            let config = format!("[remote \"upstream\"]\n\turl = x:y\n[remote \"origin\"]\n\turl = {url}\n");
            assert_eq!(remote_in(&config, Path::new("/code")).as_deref(), Some("example.com/acme/shop"));
        }
    }
}
