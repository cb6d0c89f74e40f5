//! Names the path that a command means in the way that rules do: `~` for the home folder, and relative in the project.

use std::path::{Path, PathBuf};

use super::Guard;
use crate::shell::brace_choices;
use crate::support::paths::{expanded, has_drive, resolve, with_drive};
use crate::support::text::{file_name, glob};

impl Guard<'_> {
    /// `None` if a variable hides it.
    pub(super) fn locate(&self, dir: Option<&str>, path: &str) -> Option<PathBuf> {
        let user = self.user_home.file_name().unwrap_or_default().to_string_lossy();
        let expand = |path: &str| {
            let path = path.replace("/${USER}", &format!("/{user}")).replace("/$USER", &format!("/{user}"));
            let path = match path.strip_prefix('~').and_then(|rest| rest.strip_prefix(&*user)) {
                Some(rest) => format!("~{rest}"),
                None => path,
            };
            (!expanded(&path, self.user_home).to_string_lossy().contains(['$', '`']) && !path.is_empty())
                .then_some(path)
        };
        let path = expand(path)?;
        let dir = dir.filter(|_| !expanded(&path, self.user_home).has_root()).map_or(Some(String::new()), expand)?;
        Some(resolve(&resolve(self.cwd, &dir, self.user_home), &path, self.user_home))
    }

    pub(super) fn name_for(&self, dir: Option<&str>, path: &str) -> Option<String> {
        let name = self.name_of(&self.locate(dir, whole_folder(path))?);
        // On Windows, `/dev/sda` has been given the current drive.
        let is_on_no_drive = path.starts_with('/') && with_drive(path) == *path && has_drive(&name);
        Some(if is_on_no_drive { name[2..].into() } else { name })
    }

    fn name_of(&self, full: &Path) -> String {
        let depth = self.root.components().count();
        let shown = match (full.strip_prefix(self.user_home), full.strip_prefix(self.root)) {
            _ if full == self.user_home && full.parent().is_some() => "~".into(),
            // A project at `/` or at `/usr` does not hide what those are.
            _ if full == self.root && depth > 2 => ".".into(),
            (_, Ok(inside)) if full != self.root && depth > 1 => inside.to_owned(),
            (Ok(inside), _) if self.user_home.parent().is_some() => Path::new("~").join(inside),
            _ => full.to_owned(),
        };
        // A folder named `~` is not the home folder.
        let shown = if shown.starts_with("~") && full.ends_with("~") { Path::new(".").join(shown) } else { shown };
        shown.to_string_lossy().replace('\\', "/")
    }

    /// Whether emptying a target empties one of `places`: it is that folder, lies above it, or is a pattern that fits it.
    pub(super) fn reaches(&self, dir: Option<&str>, targets: &[String], places: &[String]) -> bool {
        if targets.is_empty() {
            return false;
        }
        let (on_drives, places): (Vec<&String>, Vec<&String>) =
            places.iter().partition(|place| place.starts_with("c:"));
        let mut folders: Vec<PathBuf> = places.iter().map(|place| resolve(self.root, place, self.user_home)).collect();
        let own = places.iter().zip(&folders).filter(|(place, _)| !place.starts_with('/'));
        folders.extend(own.filter_map(|(_, folder)| folder.canonicalize().ok()).collect::<Vec<_>>());
        targets.iter().flat_map(|target| brace_choices(target)).any(|target| {
            let folder = whole_folder(&target);
            let on_drive = on_any_drive(folder).or_else(|| on_any_drive(dir.filter(|_| folder == ".")?));
            let is_above = |path: &str, place: &str| {
                is_at_or_above(Path::new(path), Path::new(&place.replace("/*", &format!("/{}", file_name(path)))))
            };
            let goes_inside = folder != target || folder == "." || folder.ends_with('/');
            let spellings =
                self.locate(dir, folder).into_iter().flat_map(|full| [real(&full, goes_inside), Some(full)]);
            on_drive.is_some_and(|path| on_drives.iter().any(|place| is_above(&path, place)))
                || spellings.flatten().any(|path| folders.iter().any(|folder| is_at_or_above(&path, folder)))
        })
    }
}

/// The last link is followed only where the path goes on inside it.
fn real(path: &Path, goes_inside: bool) -> Option<PathBuf> {
    if goes_inside {
        path.canonicalize().ok()
    } else {
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    }
}

fn is_at_or_above(pattern: &Path, place: &Path) -> bool {
    let mut parts = place.iter();
    pattern.iter().all(|part| {
        let (part, own) = (part.to_string_lossy(), parts.next().unwrap_or_default().to_string_lossy());
        !own.is_empty() && glob(&part, &own) && (part.starts_with('.') || !own.starts_with('.'))
    })
}

/// `c:/users` for `D:/Users/`, and for the `/c/Users` and `/mnt/c/Users` of Git's bash and WSL.
fn on_any_drive(path: &str) -> Option<String> {
    let rest = match path.strip_prefix("/mnt/c").or(path.strip_prefix("/c")) {
        Some(rest) => Some(rest).filter(|rest| rest.is_empty() || rest.starts_with('/'))?,
        None => path.strip_prefix(|c: char| c.is_ascii_alphabetic())?.strip_prefix(':')?,
    };
    Some(format!("c:{}", rest.replace('\\', "/").trim_end_matches('/').to_lowercase()))
}

/// Everything in a folder is as good as the folder: `a/*`, `a/*/`, `a/**/*`, `a/.[!.]*`.
fn whole_folder(mut path: &str) -> &str {
    loop {
        let (folder, last) = path.trim_end_matches('/').rsplit_once('/').unwrap_or((".", path.trim_end_matches('/')));
        if !is_everything(last) {
            return path;
        }
        path = if folder.is_empty() { "/" } else { folder };
    }
}

pub(super) fn is_everything(pattern: &str) -> bool {
    pattern.contains('*') && pattern.chars().all(|c| "*?.[]!^{},/".contains(c))
}
