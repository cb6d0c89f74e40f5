//! The commonest repeat of all: the shell is not in the folder that the agent takes it to be in.

use std::path::Path;

use super::render::{self, code, folder_name};
use super::verdict::Verdict;
use crate::model::{CommandChange, Diagnostic, Reason, Step, cd_to, from_root, is_inside};
use crate::shell::{Job, unquoted};
use crate::support::paths::tidy;

/// Folders are named as [`Step::folder_of`] does.
pub struct Whereabouts {
    shell: String,
    /// Where the job ran, or would have if its `cd` had not failed.
    folder: String,
    /// Its own `cd`, and the same if that has missed a folder of the project.
    cd: Option<String>,
    failed_cd: Option<String>,
    /// The relative paths that it was given, and the operand that the error misses.
    paths: Vec<String>,
    /// Where the disk has the path that the error misses.
    pub right_folder: Option<String>,
}

impl Whereabouts {
    pub fn of(step: &Step, job: &Job, root: &Path) -> Self {
        let (shell, folder) = (step.folder_of(&Job::default()), step.folder_of(job));
        let is_missed = |path: &&str| {
            let misses = |error: &Diagnostic| error.is_about_command() && error.cause.is_early() && error.blames(path);
            is_inside(path) && step.diagnostics.iter().any(misses)
        };
        // A program names itself too, before the path.
        let missed = job.words.iter().map(|word| unquoted(word)).rfind(is_missed);
        let failed_cd = job.dir.as_deref().filter(is_missed);
        let right_folder = match failed_cd {
            Some(target) => {
                let above = Path::new(&shell).ancestors().map(|base| base.join(target));
                above.into_iter().find(|folder| root.join(folder).is_dir())
            }
            None => missed.and_then(|path| {
                let mut folders = Path::new(&folder).ancestors();
                folders
                    .find(|base| has(&root.join(base), path))
                    .filter(|base| *base != Path::new(&folder))
                    .map(Into::into)
            }),
        };
        let right_folder = right_folder.map(|folder| tidy(&folder).to_string_lossy().replace('\\', "/"));
        Self {
            shell,
            folder,
            cd: job.dir.as_ref().map(|dir| format!("cd {dir}")),
            failed_cd: failed_cd.map(|dir| format!("cd {dir}")),
            paths: job
                .operands()
                .into_iter()
                .filter(|word| word.starts_with("./"))
                .chain(missed)
                .map(Into::into)
                .collect(),
            right_folder,
        }
    }

    pub fn bears_on(&self, change: &CommandChange) -> bool {
        change.only_moves() || self.right_folder.is_some() && change.mends_a_path()
    }

    /// For a change that it bears on. `by_message` is the gate's verdict.
    pub fn judge(&self, change: &CommandChange, then: &Diagnostic, by_message: Verdict) -> Verdict {
        let had_failed_cd = change.removed.iter().any(|cd| cd.strip_prefix("cd ").is_some_and(|dir| then.blames(dir)));
        let has_another_cd =
            self.failed_cd.is_none() && self.cd.as_ref().is_some_and(|cd| !change.removed.contains(cd));
        let is_new_cd_at_the_root =
            self.shell.is_empty() && self.failed_cd.as_ref().is_some_and(|cd| !change.removed.contains(cd));
        match &self.right_folder {
            Some(folder) => {
                let strength = 0.7
                    + 0.15 * by_message.strength()
                    + if change.folder.as_ref() == Some(folder) { 0.15 } else { 0.0 };
                Verdict::Match(strength, Reason("the disk has the missing path in another folder"))
            }
            None => by_message
                .unless(
                    || self.failed_cd.is_none() && change.folder.as_ref() == Some(&self.folder),
                    Reason("it ran in that folder already"),
                )
                .unless(|| had_failed_cd && has_another_cd, Reason("it is about another `cd`"))
                .unless(|| change.added.is_empty() && self.cd.is_none(), Reason("it has no `cd` to leave out"))
                .unless(
                    || change.added.is_empty() && is_new_cd_at_the_root,
                    Reason("the shell has not gone there yet"),
                ),
        }
    }

    /// `line` is the present command, without its `cd`.
    pub fn advice(&self, change: &CommandChange, line: Option<String>, root: &Path) -> Option<String> {
        let would_do = |folder: &&String| {
            is_inside(folder)
                && root.join(folder).is_dir()
                && self.paths.iter().all(|path| path == "./..." || has(&root.join(folder), path))
        };
        let target = self.right_folder.as_ref().or(change.folder.as_ref().filter(would_do))?;
        let cd = render::with_root(&cd_to(&from_root(target)), root);
        if *target == self.shell {
            let here = line.map(|line| render::here(&line)).unwrap_or_default();
            let anywhere = code(&format!("{cd} && …"), 300);
            return Some(format!(
                "  the shell is already in {}, so drop the `cd`; {anywhere} works from anywhere\n{here}",
                folder_name(target)
            ));
        }
        let place = match &self.right_folder {
            // The `cd` failed although its folder is there, so the shell is not where the client says.
            Some(_) if *target == self.folder => String::new(),
            Some(_) if self.cd.is_none() => {
                format!(
                    "  the shell is in {}, and that path starts in {}\n",
                    folder_name(&self.shell),
                    folder_name(target)
                )
            }
            _ if self.cd.is_some() && self.failed_cd.is_none() => String::new(),
            _ => format!("  the shell is in {}\n", folder_name(&self.shell)),
        };
        Some(place + &render::here(&format!("{cd} && {}", line.as_deref().unwrap_or("…"))))
    }
}

/// A pattern, or a file that is yet to be made, is known by the folder that it starts with.
fn has(folder: &Path, path: &str) -> bool {
    Path::new(path).iter().find(|part| *part != ".").is_some_and(|first| first != ".." && folder.join(first).exists())
}
