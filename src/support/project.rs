//! Which project a folder belongs to, found without running git.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::clock::Time;
use super::paths::{created_at, inode, real, tidy, with_drive};
use super::text::file_name;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Project {
    /// The checkout or worktree that the agent is in.
    pub root: PathBuf,
    /// The main checkout, which all its worktrees share.
    pub main: PathBuf,
    /// `host/owner/name`, which all its clones share.
    pub remote: Option<String>,
    #[serde(default)]
    pub stamp: Stamp,
}

/// What tells a checkout from another that later takes its folder, and stays when the folder is renamed. A part that
/// the file system does not give is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// When `.git` was created. For a folder without one, its own time, negated.
    pub born: i64,
    /// The `born` that it had before `git init`.
    pub born_as_folder: i64,
    pub inode: i64,
    /// When git wrote `.git/description`, which it never does again. A backup keeps that time, and so does NFS.
    pub kept: i64,
}

impl Stamp {
    fn of(folder: &Path, git: Option<&Path>) -> Self {
        let nanos = |time: std::io::Result<SystemTime>| {
            time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).map_or(0, |since| since.as_nanos() as i64)
        };
        let born = |path: &Path| nanos(fs::metadata(path).and_then(|found| found.created()));
        let born_as_folder = -born(folder);
        Self {
            born: git.map_or(born_as_folder, born),
            born_as_folder,
            inode: inode(git.unwrap_or(folder)),
            kept: git.map_or(0, |git| nanos(fs::metadata(git.join("description")).and_then(|found| found.modified()))),
        }
    }

    pub fn is_unknown(&self) -> bool {
        self.born == 0 && self.kept == 0
    }

    pub fn is_unchanged(&self, earlier: &Self) -> bool {
        (self.born, self.inode, self.kept) == (earlier.born, earlier.inode, earlier.kept)
    }

    /// For two stamps of one path.
    pub fn is_same(&self, earlier: &Self) -> bool {
        earlier.born != 0 && [self.born, self.born_as_folder].contains(&earlier.born) || self.is_renamed(earlier)
    }

    pub fn is_renamed(&self, earlier: &Self) -> bool {
        let has_same_time = self.born == earlier.born && (self.born != 0 || self.kept == earlier.kept);
        !self.is_unknown() && has_same_time && self.inode == earlier.inode
    }

    /// Some archives keep only whole seconds.
    pub fn is_copy_of(&self, earlier: &Self) -> bool {
        self.kept != 0 && [earlier.kept, earlier.kept - earlier.kept % 1_000_000_000].contains(&self.kept)
    }
}

impl Project {
    pub fn of(cwd: &Path, origin: Option<&Path>, user_home: &Path) -> Self {
        // A home folder kept in git does not make everything below it one project.
        let mut folders = cwd.ancestors().take_while(|&folder| folder == cwd || folder != user_home);
        folders.find_map(Self::in_git).unwrap_or_else(|| {
            let root = origin.filter(|&origin| cwd.starts_with(origin) && origin != user_home).unwrap_or(cwd);
            Self { root: root.to_owned(), main: real(root), remote: None, stamp: Stamp::of(root, None) }
        })
    }

    pub fn in_git(root: &Path) -> Option<Self> {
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
        Some(Self { root: root.to_owned(), stamp: Stamp::of(&main, Some(&git)), main, remote })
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

/// Whether git was started anew, after `time`, in a folder whose files were there before.
pub fn was_restarted_after(checkout: &Path, time: Time) -> bool {
    let is_older = |path: &Path| created_at(path).is_some_and(|created| created <= time);
    let entries = fs::read_dir(checkout).into_iter().flatten().flatten().take(100);
    let mut files = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    !is_older(&checkout.join(".git")) && is_older(checkout) && files.any(|entry| is_older(&entry.path()))
}

/// The one that the main branch tracks, or `origin`, or the first; but last of all one that is named as a fork's source,
/// since forks of one upstream can be unrelated.
fn remote_in(config: &str, checkout: &Path) -> Option<String> {
    let (mut section, mut tracked, mut urls) = ("", None, Vec::new());
    for line in config.lines().map(str::trim) {
        match line.split_once('=').map(|(key, value)| (key.trim(), value.trim().trim_matches('"'))) {
            _ if line.starts_with('[') => section = line,
            Some(("url", url)) if section.starts_with("[remote ") => urls.push((section.split('"').nth(1), url)),
            Some(("remote", name)) if matches!(section, "[branch \"main\"]" | "[branch \"master\"]") => {
                tracked = Some(name)
            }
            _ => {}
        }
    }
    let rank =
        |name: Option<&str>| (matches!(name, Some("upstream" | "template")), name != tracked, name != Some("origin"));
    let (_, url) = urls.into_iter().min_by_key(|(name, _)| rank(*name))?;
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

    #[test]
    fn the_remote_that_work_goes_to_is_the_projects() {
        let remotes =
            ["upstream", "origin", "client"].map(|name| format!("[remote \"{name}\"]\nurl = x:{name}\n")).concat();
        for (tracked, expected) in [("client", "x/client"), ("upstream", "x/origin"), (".", "x/origin")] {
            let config = format!("{remotes}[branch \"main\"]\nremote = {tracked}\n");
            assert_eq!(remote_in(&config, Path::new("/code")).as_deref(), Some(expected));
        }
    }
}
