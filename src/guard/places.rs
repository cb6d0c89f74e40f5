//! Names the path that a command means in the way that rules do: `~` for the home folder, and relative in the project.

use std::path::{Path, PathBuf};

use super::Guard;
use crate::observe::shell::brace_choices;
use crate::project::{expanded, tidy};
use crate::text::{file_name, glob};

impl Guard<'_> {
    /// `None` if a variable hides it.
    pub(super) fn locate(&self, dir: Option<&str>, path: &str) -> Option<PathBuf> {
        let user = self.user_home.file_name().unwrap_or_default().to_string_lossy();
        let expand = |path: &str| {
            let known = [("${USER}", &*user), ("$USER", &*user)];
            let path = known.iter().fold(path.to_owned(), |path, (variable, value)| path.replace(variable, value));
            let path = match path.strip_prefix('~').and_then(|rest| rest.strip_prefix(&*user)) {
                Some(rest) => format!("~{rest}"),
                None => path,
            };
            let path = expanded(&path, self.user_home);
            (!path.to_string_lossy().contains(['$', '`']) && path != Path::new("")).then_some(path)
        };
        let path = expand(path)?;
        let base = if path.has_root() { "/".into() } else { self.cwd.join(dir.map_or(Some(PathBuf::new()), expand)?) };
        Some(tidy(&base.join(path)))
    }

    pub(super) fn resolve(&self, dir: Option<&str>, path: &str) -> Option<String> {
        Some(self.name_of(&self.locate(dir, whole_folder(path))?))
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

    /// Whether emptying `target` empties one of `places`: it is that folder, lies above it, or is a pattern that fits it.
    pub(super) fn reaches(&self, dir: Option<&str>, target: &str, places: &[String]) -> bool {
        brace_choices(target).iter().any(|target| {
            let folder = whole_folder(target);
            let on_drive = on_any_drive(folder).or_else(|| on_any_drive(dir.filter(|_| folder == ".")?));
            let Some(full) = self.locate(dir, folder).or(on_drive.as_ref().map(PathBuf::from)) else { return false };
            // A link is followed only where the path goes on behind it.
            let real = match full.parent().zip(full.file_name()) {
                Some((parent, name)) if folder == target && folder != "." && !folder.ends_with('/') => {
                    parent.canonicalize().map(|parent| parent.join(name))
                }
                _ => full.canonicalize(),
            };
            let spellings: Vec<PathBuf> = [full.clone()].into_iter().chain(real).collect();
            let covers = |place: &Path| {
                let real = place.canonicalize().unwrap_or_else(|_| place.to_owned());
                spellings.iter().any(|pattern| is_at_or_above(pattern, place) || is_at_or_above(pattern, &real))
            };
            places.iter().any(|place| match place.as_str() {
                place if place.starts_with("c:") => on_drive.as_ref().is_some_and(|path| {
                    let place = place.replace("/*", &format!("/{}", file_name(path)));
                    is_at_or_above(Path::new(path), Path::new(&place))
                }),
                place if place.starts_with('/') => is_at_or_above(&full, Path::new(place)),
                place => self
                    .locate(None, &self.root.join(expanded(place, self.user_home)).to_string_lossy())
                    .is_some_and(|place| covers(&place)),
            })
        })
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
    pattern.contains('*') && pattern.chars().all(|c| "*?.[]!^{},".contains(c))
}
