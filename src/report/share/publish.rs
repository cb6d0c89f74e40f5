//! What may go into a shared file: the user's own lessons about this repository, and nothing of this machine.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use serde_json::Value;

use crate::model::{Episode, EpisodeId, EpisodeKind, Feedback, INLINE_SCRIPT, PROJECT_ROOT, ProjectId, is_inside};
use crate::privacy::paths::paths_in;
use crate::privacy::record;
use crate::rules::{FILES, Rules};
use crate::shell::Job;
use crate::store::Store;
use crate::support::paths::{expanded, has_drive, resolve, tidy};
use crate::support::project::Project;
use crate::support::text::{file_name, glob};

const LOCAL_PATH: &str = "<local path>";

#[derive(Default)]
pub struct Publication {
    pub episodes: Vec<Episode>,
    /// The lessons that were learned, in part, outside the repository.
    pub withheld: Vec<EpisodeId>,
}

impl Publication {
    pub fn of(store: &Store, id: ProjectId, project: &Project, user_home: &Path) -> Result<Self> {
        let mut candidates = Vec::new();
        store.each_episode(Some(id), |episode| {
            let is_to_share = episode.shared || episode.fix.is_some() && !episode.is_discredited();
            let is_amended = episode.amendment.as_ref().is_some_and(|amendment| !amendment.imported);
            candidates.extend(
                (is_to_share && episode.origin.is_none() || is_amended).then_some(Episode { origin: None, ..episode }),
            );
            Ok(())
        })?;
        store.ensure_all_was_read()?;
        let files: BTreeSet<&str> = candidates.iter().flat_map(Episode::touched_files).map(String::as_str).collect();
        let repository =
            Repository { rules: &store.rules, project, user_home, ignored: ignored_by_git(&project.root, files) };
        let mut publication = Self::default();
        for episode in candidates {
            match repository.is_all_about(&episode) {
                true => publication.episodes.push(repository.publishable(episode)?),
                false => publication.withheld.push(episode.id),
            }
        }
        Ok(publication)
    }
}

struct Repository<'a> {
    rules: &'a Rules,
    project: &'a Project,
    user_home: &'a Path,
    ignored: BTreeSet<String>,
}

impl Repository<'_> {
    /// Not behind a link, in a nested repository, in git's own folder or ignored by git.
    fn has(&self, file: &str) -> bool {
        let root = self.project.root.canonicalize().unwrap_or_else(|_| self.project.root.clone());
        let full = tidy(&root.join(file));
        let real = full.ancestors().find_map(|part| part.canonicalize().ok()).unwrap_or_else(|| full.clone());
        is_inside(file)
            && !self.ignored.contains(file)
            && !Path::new(file).starts_with(".git")
            && full.starts_with(&root)
            && (real.starts_with(&root) || !root.exists())
            && !real.ancestors().take_while(|folder| *folder != root).any(|folder| folder.join(".git").exists())
    }

    fn is_all_about(&self, episode: &Episode) -> bool {
        let fix = &episode.fix.clone().unwrap_or_default();
        let moves = fix.command.iter().flat_map(|change| &change.added).filter_map(|word| word.strip_prefix("cd "));
        let mut folders = episode.job.iter().filter_map(|job| job.dir.as_deref()).chain(moves);
        let is_own = |dir: &str| {
            let dir = dir.strip_prefix(PROJECT_ROOT).map_or(dir, |inside| inside.trim_start_matches('/'));
            if dir.starts_with("..") { !self.is_local(dir, None) } else { self.has(dir) }
        };
        let names_local_path = |line: &String| paths_in(line).into_iter().any(|path| self.is_local(&line[path], None));
        // The error of `make -C ../other` is that project's.
        let is_other_project = |word: &str| {
            let place = resolve(&self.project.root, word, self.user_home);
            self.is_local(word, None)
                && (word.starts_with("..")
                    || place
                        .ancestors()
                        .take_while(|folder| *folder != self.user_home)
                        .any(|folder| folder.join(".git").exists()))
        };
        !fix.outside
            && !episode.trigger.iter().any(|trigger| names_local_path(&trigger.pattern().into()))
            && !episode.job.iter().flat_map(Job::args).any(is_other_project)
            && folders.all(is_own)
            && fix.edits.iter().all(|edit| {
                if edit.file == INLINE_SCRIPT { !edit.lines.iter().any(names_local_path) } else { self.has(&edit.file) }
            })
    }

    fn publishable(&self, mut episode: Episode) -> Result<Episode> {
        if episode.kind != EpisodeKind::Note {
            episode.title.clear();
        }
        // Counts of what was shown would change the file with every session.
        let Feedback { misled, helped, .. } = episode.feedback;
        episode.feedback = Feedback { misled, helped, ..Feedback::default() };
        episode.tried.retain(|attempt| attempt.edit.as_ref().is_none_or(|edit| self.has(&edit.file)));
        for diagnostic in
            episode.diagnostics.iter_mut().filter(|found| found.file.as_ref().is_none_or(|file| !self.has(file)))
        {
            (diagnostic.file, diagnostic.source) = (None, None);
        }
        let error = episode
            .diagnostics
            .first()
            .map_or_else(String::new, |found| self.without_local_paths(&found.text, None, ""));
        let mut value = serde_json::to_value(&episode)?;
        // The user's own secret rules may be newer than the record.
        record::redact(&mut value, self.rules);
        record::visit(&mut value, "", None, &mut |value, _, file| {
            if let Value::String(text) = value {
                *text = self.without_local_paths(text, file, &error);
            }
        });
        Ok(Episode { id: episode.id, ..serde_json::from_value(value)? })
    }

    /// `file` is the one that `text` is a line of. A path keeps its last name where the `error` says that name anyway.
    fn without_local_paths(&self, text: &str, file: Option<&str>, error: &str) -> String {
        let mut clean = text.to_owned();
        for path in paths_in(text).into_iter().rev().filter(|path| self.is_local(&text[path.clone()], file)) {
            let name = file_name(&text[path.clone()]);
            let is_public = error.split([' ', ':', '\'', '"', '`']).any(|word| word == name);
            clean.replace_range(path, &if is_public { format!("{LOCAL_PATH}/{name}") } else { LOCAL_PATH.into() });
        }
        clean
    }

    fn is_local(&self, path: &str, file: Option<&str>) -> bool {
        let root = &self.project.root;
        let path = &path.replace(['"', '\''], "").replace("\\ ", " ").replace('\\', "/");
        let path = ["./", "$PWD/", "${PWD}/"].iter().fold(path.as_str(), |path, here| path.trim_start_matches(here));
        if path.starts_with("../") || path == ".." {
            return match file {
                Some(file) => !tidy(&root.join(file).join("..").join(path)).starts_with(root),
                // The command's own folder is not known, so the path must lead to something in the repository.
                None => {
                    let from_root = root.join(path.trim_start_matches(['.', '/']));
                    path.contains(char::is_alphanumeric) && (!from_root.exists() || root.join(path).exists())
                }
            };
        }
        let full = expanded(path, self.user_home);
        if full.to_string_lossy().starts_with('~') && path.contains('/') {
            return true;
        }
        let spelled = format!("{}/", full.display());
        let is_among = |folders: &[&str]| folders.iter().any(|folder| glob(&format!("{folder}/*"), &spelled));
        let has_drive = has_drive(&spelled);
        if !full.has_root() && !has_drive || full == self.user_home && !path.contains('/') {
            return false;
        }
        // `/api/v1/users` is an address, and `/opt/app` is in a container, unless this machine has them too.
        let exists_to = |depth: usize| {
            full.iter().count() > depth && full.iter().take(depth + 1).collect::<std::path::PathBuf>().exists()
        };
        let is_here = exists_to(2) || file.is_none() && exists_to(1) && full.iter().count() > 3;
        let is_local = full.starts_with(self.user_home)
            || is_among(FILES.personal)
            || (has_drive || is_here) && !is_among(FILES.system);
        // What the repository's own file says is public already.
        is_local
            && !file.and_then(|file| fs::read_to_string(root.join(file)).ok()).is_some_and(|text| text.contains(path))
    }
}

/// None where git cannot say.
fn ignored_by_git(root: &Path, files: BTreeSet<&str>) -> BTreeSet<String> {
    let ask = || {
        let mut git = Command::new("git");
        git.args(["check-ignore", "-z", "--stdin"]).current_dir(root);
        let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        // Git gives up at the first path that is outside, behind a link or in a submodule.
        let is_plain = |file: &&str| {
            let mut folders = Path::new(file)
                .ancestors()
                .skip(1)
                .filter(|folder| *folder != Path::new(""))
                .map(|folder| root.join(folder));
            is_inside(file)
                && !file.is_empty()
                && !file.contains("..")
                && !folders.any(|folder| folder.is_symlink() || folder.join(".git").exists())
        };
        let (list, mut input): (String, _) =
            (files.into_iter().filter(is_plain).flat_map(|file| [file, "\0"]).collect(), git.stdin.take()?);
        std::thread::spawn(move || input.write_all(list.as_bytes()));
        Some(
            String::from_utf8_lossy(&git.wait_with_output().ok()?.stdout)
                .split_terminator('\0')
                .map(Into::into)
                .collect(),
        )
    };
    ask().unwrap_or_default()
}
