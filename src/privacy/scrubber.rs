//! Makes text fit to keep: no secrets, no control characters, no folders of this machine, and not too long.

use std::fs;
use std::path::Path;

use super::labelled::{Syntax, labelled_secrets};
use super::outline::{is_suspect, outline};
use super::{REDACTED, UNKEPT, redact_as, secrets_in, within, without};
use crate::model::{FileEdit, PROJECT_ROOT};
use crate::rules::{Effect, Rules, SHELL};
use crate::shell::{Job, is_flag};
use crate::support::paths::{resolve, tidy};
use crate::support::project::Project;
use crate::support::text::{clip, head, one_line, tail};

/// Redaction reads this far into a text, well past any length that is kept.
const REACH: usize = 8 << 10;
const MAX_FILE: u64 = 256 << 10;
const MAX_WORDS: usize = 24;
const LONG_WORD: usize = 200;

#[derive(Clone)]
pub struct Scrubber<'a> {
    pub rules: &'a Rules,
    pub keeps_excerpts: bool,
    project: &'a Project,
    cwd: &'a Path,
    user_home: &'a Path,
    /// Secrets that were found in the command, which its output may repeat with nothing to mark them.
    known: Vec<String>,
    /// The whole command was searched, and has none.
    is_clean: bool,
    /// The whole command, unless it is too long to be searched quickly.
    command: Option<String>,
}

impl<'a> Scrubber<'a> {
    pub fn new(
        project: &'a Project,
        cwd: &'a Path,
        user_home: &'a Path,
        keeps_excerpts: bool,
        rules: &'a Rules,
    ) -> Self {
        Self { rules, keeps_excerpts, project, cwd, user_home, known: Vec::new(), is_clean: false, command: None }
    }

    pub fn knowing(&self, command: &str) -> Self {
        let is_plain =
            command.len() <= 8 * REACH && command.bytes().all(|b| b.is_ascii_graphic() || b" \n".contains(&b));
        let command = head(command, 8 * REACH);
        let mut known: Vec<String> = secrets_in(command, Syntax::Unknown, self.rules)
            .into_iter()
            .map(|range| command[range].trim_matches(['"', '\'']).to_owned())
            .collect();
        let is_clean = is_plain && known.is_empty();
        // A tool that splits `a@b` or `name=value` repeats only the end.
        known.extend(known.clone().iter().filter_map(|secret| Some(secret.rsplit_once(['@', '='])?.1.to_owned())));
        known.retain(|secret| secret.len() >= 4);
        known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        known.truncate(64);
        Self { known, is_clean, command: (command.len() <= REACH).then(|| command.into()), ..self.clone() }
    }

    /// An edit may replace only a value, and leave its label in the file.
    pub fn beside(&self, edit: &FileEdit) -> Self {
        let mut scrubber = self.clone();
        let Some(old) =
            edit.old.as_deref().filter(|old| old.len().max(edit.new.len()) <= REACH && !edit.new.is_empty())
        else {
            return scrubber;
        };
        let file = resolve(self.cwd, &edit.path, self.user_home);
        let is_small = fs::metadata(&file).is_ok_and(|found| found.is_file() && found.len() <= MAX_FILE);
        let text = is_small.then(|| fs::read_to_string(&file).ok()).flatten().unwrap_or_default();
        for at in memchr::memmem::find_iter(text.as_bytes(), &edit.new).take(4) {
            let (before, after) = (tail(&text[..at], 300), head(&text[at + edit.new.len()..], 100));
            for own in [old, &edit.new] {
                let secrets = labelled_secrets(&[before, own, after].concat(), Syntax::of(&edit.path));
                let secrets = within(&secrets, before.len()..before.len() + own.len());
                scrubber.known.extend(
                    secrets.into_iter().map(|secret| own[secret].to_owned()).filter(|secret| secret.len() >= 4),
                );
            }
        }
        scrubber
    }

    pub fn line(&self, text: &str, limit: usize) -> String {
        self.line_as(text, Syntax::Unknown, limit)
    }

    pub fn line_as(&self, text: &str, syntax: Syntax, limit: usize) -> String {
        let text = head(text, REACH);
        // Patterns know where lines end, and a colour code can hide a secret from them: so before and after cleaning.
        let text = if text.contains('\n') { redact_as(text, syntax, self.rules) } else { text.into() };
        self.finish(redact_as(&one_line(&text), syntax, self.rules).into(), limit)
    }

    pub fn knows_a_secret(&self) -> bool {
        !self.known.is_empty()
    }

    /// Nothing in the command hints at a secret.
    pub fn may_keep_long_text(&self) -> bool {
        self.keeps_excerpts && self.command.as_ref().is_some_and(|command| !is_suspect(command, self.rules))
    }

    pub fn without_known(&self, text: String) -> String {
        self.known.iter().fold(text, |clean, secret| clean.replace(secret, REDACTED))
    }

    fn finish(&self, redacted: String, limit: usize) -> String {
        clip(&self.portable(&self.without_known(redacted), "."), limit)
    }

    pub fn path(&self, path: &str) -> String {
        self.line(&self.project.relative(self.cwd, &path.replace('\\', "/")), 200)
    }

    /// With `holds_text`, the arguments are what goes into a file, and are left out.
    pub fn job(&self, mut job: Job, holds_text: bool) -> Job {
        if holds_text {
            job.prefix.clear();
            job.words.truncate(1);
            job.words.push("…".into());
        }
        let has_script = job.runs_inline_script();
        let prints_text = matches!(job.name(), "echo" | "printf") || job.effect == Effect::Record;

        job.prefix.truncate(MAX_WORDS);
        job.words.truncate(MAX_WORDS);
        let mut words: Vec<&mut String> = job.prefix.iter_mut().chain(&mut job.words).collect();
        for at in (0..words.len()).rev() {
            let flag = words[..at].last().filter(|previous| is_flag(previous)).map_or("", |flag| flag.as_str());
            let is_message = flag.ends_with('m') && !flag.starts_with("--") || SHELL.message_flags.has(flag);
            let word = &words[at];
            let is_long = word.contains('\n') || word.contains(' ') && word.len() > LONG_WORD;
            *words[at] = match () {
                _ if has_script && matches!(flag, "-c" | "-e") || is_message && (is_long || word.contains(' ')) => {
                    UNKEPT.into()
                }
                _ if is_long && prints_text => UNKEPT.into(),
                _ if is_long => {
                    outline(head(word, REACH)).filter(|_| self.may_keep_long_text()).unwrap_or(UNKEPT.into())
                }
                _ => one_line(head(word, REACH)),
            };
        }
        // Many a secret is known only by the words before it, so the whole command is searched.
        let joined = || words.iter().map(|word| word.as_str()).collect::<Vec<_>>().join(" ");
        let secrets = if self.is_clean { Vec::new() } else { secrets_in(&joined(), Syntax::Unknown, self.rules) };
        // Anywhere else, a path from the root cannot be written as a relative one.
        let is_at_root = tidy(&self.cwd.join(job.dir.as_deref().unwrap_or_default())) == self.project.root;
        let mut start = 0;
        for word in words {
            let end = start + word.len();
            let clean = self.without_known(without(word, within(&secrets, start..end)).into());
            let limit = if clean.contains('…') { 320 } else { 160 };
            *word = clip(&self.portable(&clean, if is_at_root { "." } else { PROJECT_ROOT }), limit);
            start = end + 1;
        }
        job.dir = job.dir.map(|dir| match Path::new(&dir).strip_prefix(&self.project.root) {
            Ok(inside) => self.line(format!("{PROJECT_ROOT}/{}", inside.display()).trim_end_matches('/'), 160),
            Err(_) => self.line(&dir, 160),
        });
        job
    }

    /// `root` takes the place of the project's root.
    fn portable(&self, text: &str, root: &str) -> String {
        let mut text = text.to_owned();
        for (folder, name) in [(self.project.root.as_path(), root), (self.user_home, "~")] {
            let folder = folder.to_string_lossy();
            let folder =
                if cfg!(windows) && !text.contains(&*folder) { folder.replace('\\', "/").into() } else { folder };
            if folder.len() < 2 || !text.contains(&*folder) {
                continue;
            }
            let mut parts = text.split(&*folder);
            text = parts.next().map(str::to_owned).map_or_else(String::new, |first| {
                parts.fold(first, |done, rest| match rest.strip_prefix(['/', '\\']) {
                    // The folder's name may be only the start, or the end, of another path.
                    _ if done.ends_with(char::is_alphanumeric)
                        || rest
                            .strip_prefix('.')
                            .unwrap_or(rest)
                            .starts_with(|c: char| c.is_alphanumeric() || "-_".contains(c)) =>
                    {
                        done + &folder + rest
                    }
                    Some(inside) if name == "." && inside.starts_with(|c: char| !c.is_whitespace()) => done + inside,
                    _ => done + name + rest,
                })
            });
        }
        text
    }
}
