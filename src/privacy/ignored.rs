//! What `privacy.ignore` keeps from being recorded.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::paths::paths_in;
use crate::model::{Action, Step};
use crate::rules::{Rules, SHELL};
use crate::shell::{Stage, brace_choices, stages, with_variables};
use crate::support::paths::{expanded, resolve};
use crate::support::text::{glob, head};

/// Every path is judged as it is written, and this many also by where their links lead, which takes the file system.
const MAX_LOOKUPS: u32 = 256;

pub struct Ignored<'a> {
    as_written: &'a [String],
    /// Each as it is named, and as it really is.
    folders: Vec<PathBuf>,
    user_home: &'a Path,
    lookups: Cell<u32>,
}

impl<'a> Ignored<'a> {
    /// `None` if no folder is ignored.
    pub fn of(as_written: &'a [String], user_home: &'a Path) -> Option<Self> {
        let mut folders: Vec<PathBuf> = as_written
            .iter()
            .map(|folder| expanded(folder.trim_end_matches("/**").trim_end_matches("/*"), user_home))
            .collect();
        folders.extend(
            folders.clone().iter().filter(|folder| folder.has_root()).filter_map(|folder| folder.canonicalize().ok()),
        );
        (!folders.is_empty()).then(|| Self { as_written, folders, user_home, lookups: Cell::new(0) })
    }

    pub fn holds(&self, base: &Path, path: &str) -> bool {
        let path = resolve(base, &percent_decode_str(head(path, 1024)).decode_utf8_lossy(), self.user_home);
        self.lookups.update(|count| count.saturating_add(1));
        let real =
            || path.ancestors().find_map(|part| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?)));
        self.covers(&path) || self.lookups.get() <= MAX_LOOKUPS && real().is_some_and(|real| self.covers(&real))
    }

    fn covers(&self, path: &Path) -> bool {
        self.folders.iter().any(|folder| {
            if !folder.has_root() {
                return path.ancestors().any(|part| part.ends_with(folder));
            }
            // `~/cli*/a` names a path in `~/clients`; `~/*` does not.
            let fits =
                |own: &str, name: &str| glob(name, own) || own.contains(char::is_alphanumeric) && glob(own, name);
            let mut parts = path.iter();
            folder
                .iter()
                .all(|name| parts.next().is_some_and(|own| fits(&own.to_string_lossy(), &name.to_string_lossy())))
        })
    }

    /// In prose and in code, only a word with a slash is taken for a path.
    pub fn is_named_in(&self, base: &Path, text: &str) -> bool {
        let mut spellings =
            self.folders.iter().filter_map(|folder| folder.to_str()).chain(self.as_written.iter().map(String::as_str));
        // A name with spaces or brackets is no single word.
        let is_spelled_out = |folder: &str| {
            let mut ends = text.match_indices(folder).map(|(at, _)| &text[at + folder.len()..]);
            folder.contains(['/', '\\'])
                && ends.any(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || "-_".contains(c)))
        };
        let mut paths = paths_in(text).into_iter().map(|path| &text[path]).filter(|path| path.contains(['/', '\\']));
        spellings.any(is_spelled_out) || paths.any(|path| self.holds(base, &path.replace("\\ ", " ")))
    }

    pub fn is_reached_by(&self, cwd: &Path, action: &Action, rules: &Rules) -> bool {
        let all =
            if let Action::Shell(line) = action { stages(&line.replace("$(pwd)", "$PWD"), rules) } else { Vec::new() };
        let reaches_in = |stage: &Stage| {
            let dir = stage.job.dir.as_deref().filter(|_| stage.job.name() != "cd").unwrap_or_default();
            let base = resolve(cwd, dir, self.user_home);
            let words = stage.command.words.iter().map(|word| &word.text).chain(&stage.job.prefix);
            // `git -C DIR` and its like read their other paths from there.
            let moved = stage.command.words.windows(2).find(|pair| SHELL.folder_flags.has(&pair[0].text));
            let moved = moved.map(|pair| resolve(&base, &pair[1].text, self.user_home));
            let is_in = |word: &String| {
                let is_prose = word.contains(char::is_whitespace);
                let spelled = brace_choices(&with_variables(word, &all));
                spelled.iter().any(|word| [&base].into_iter().chain(&moved).any(|base| self.holds(base, word)))
                    || if is_prose {
                        self.is_named_in(&base, word)
                    } else {
                        paths_in(word).into_iter().any(|path| self.holds(&base, &word[path]))
                    }
            };
            words.chain(stage.command.writes.iter().map(|(file, _)| file)).chain(&stage.command.input).any(is_in)
        };
        match action {
            Action::Edits(edits) => edits.iter().any(|edit| self.holds(cwd, &edit.path)),
            Action::Shell(line) => all.iter().any(reaches_in) || self.is_named_in(cwd, line),
        }
    }

    /// False if a diagnostic names an ignored path. A changed line that does loses its text.
    pub fn admit(&self, step: &mut Step, root: &Path, cwd: &Path) -> bool {
        let is_named = |text: &String| self.is_named_in(root, text) || root != cwd && self.is_named_in(cwd, text);
        let is_clean = !step
            .diagnostics
            .iter()
            .any(|found| found.file.iter().chain(&found.source).chain([&found.text]).any(is_named));
        let lines = step.changes.iter_mut().flat_map(|change| &mut change.hunks).flatten();
        lines.filter(|line| is_named(&line.text)).for_each(|line| line.text.clear());
        is_clean
    }
}
