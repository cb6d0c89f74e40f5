//! Puts right a command that is known to be unable to run here, by changes that keep its meaning and by no others.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::render::code;
use crate::model::{
    CommandChange, Episode, EpisodeId, ProjectId, Slip, SlipKind, WILDCARDS, is_bypass, is_inside, without_pattern,
};
use crate::rules::{Effect, SHELL};
use crate::shell::{Job, Link, Stage, is_assignment, is_flag, shell_word};
use crate::store::{Lookup, Store};
use crate::support::paths::{is_on_path, real, resolve, tidy};
use crate::support::terms::words;
use crate::support::text::{file_name, glob};

/// A longer line is left alone.
const MAX_STAGES: usize = 24;

pub struct Correction {
    /// The whole line, with nothing redacted.
    pub line: String,
    /// Each lesson that it follows, with why the old word could not work.
    pub reasons: Vec<(EpisodeId, String)>,
}

/// A command line that is about to run.
pub struct Call<'a> {
    pub line: &'a str,
    pub stages: &'a [Stage],
    pub cwd: &'a Path,
    pub root: &'a Path,
    pub user_home: &'a Path,
}

/// One word of a call.
#[derive(Clone, Copy)]
struct Place<'a> {
    call: &'a Call<'a>,
    /// Which stage, and which of its words.
    stage: usize,
    word: &'a str,
    start: usize,
}

/// Only reads, so that most calls take no lock.
pub fn find(store: &Store, project: ProjectId, call: &Call) -> Result<Option<Correction>> {
    let is_plain = |stage: &Stage| !stage.command.defines && stage.command.opens == 0 && !is_bypass(&stage.job);
    // In an array, in arithmetic and in a `case`, a word may only look like a command.
    if call.stages.len() > MAX_STAGES
        || words(call.line).any(|word| word == "esac")
        || !call.stages.iter().all(is_plain)
    {
        return Ok(None);
    }
    let (mut edits, mut reasons) = (Vec::new(), Vec::new());
    // A line with `||` reckons with a failure.
    let mut may_work = call.stages.iter().any(|stage| stage.command.link == Link::Or);
    for (at, stage) in call.stages.iter().enumerate() {
        let edits_before = edits.len();
        for (word, &start) in stage.job.prefix.iter().chain(&stage.job.words).zip(&stage.offsets).take(24) {
            // Whatever comes before it, a pattern in a flag matches no file.
            if may_work && without_pattern(word) == word {
                continue;
            }
            let lessons = store.find(project, Lookup::Slip(without_pattern(word)), 16)?;
            if let Some((edit, reason)) = (Place { call, stage: at, word, start }).mended(&lessons) {
                edits.push(edit);
                reasons.extend(Some(reason).filter(|reason| !reasons.contains(reason)));
            }
        }
        // What it does may be what makes the rest of the line work.
        may_work |= stage.job.sets_the_path()
            || !stage.command.writes.is_empty()
            || stage.job.words == ["cd", "-"]
            || stage.job.effect == Effect::Change
            || stage.job.effect == Effect::Unknown && edits.len() == edits_before;
    }
    let mut line = call.line.to_owned();
    edits.into_iter().rev().for_each(|(range, text)| line.replace_range(range, &text));
    Ok((!reasons.is_empty()).then_some(Correction { line, reasons }))
}

type Edit = (Range<usize>, String);

impl Place<'_> {
    fn job(&self) -> &Job {
        &self.call.stages[self.stage].job
    }

    /// The one cure that has passed in two sessions. `lessons` are those that hold this word.
    fn mended(&self, lessons: &[Episode]) -> Option<(Edit, (EpisodeId, String))> {
        let slips: Vec<(&Episode, Slip)> = lessons
            .iter()
            .filter_map(|lesson| Some((lesson, lesson.slip()?)))
            .filter(|(lesson, slip)| slip.word == without_pattern(self.word) && lesson.origin.is_none())
            .collect();
        if slips.iter().any(|(lesson, _)| lesson.feedback.correction_failed) {
            return None;
        }
        let is_sound = |lesson: &Episode| {
            !lesson.feedback.worked_since
                && lesson.sound_fix().is_some_and(|fix| fix.is_proven() && fix.setup.is_empty() && fix.edits.is_empty())
        };
        let cures: Vec<(&Episode, (Edit, String))> = slips
            .iter()
            .filter(|(lesson, _)| is_sound(lesson))
            .filter_map(|(lesson, slip)| Some((*lesson, self.cure(slip)?)))
            .collect();
        let is_confirmed = |edit: &Edit| {
            let alike = || cures.iter().filter(|(_, (own, _))| own == edit).map(|(lesson, _)| lesson);
            alike().any(|lesson| lesson.feedback.passed_again)
                || alike().flat_map(|lesson| &lesson.sessions).collect::<BTreeSet<_>>().len() >= 2
        };
        let mut confirmed = cures.iter().filter(|(_, (edit, _))| is_confirmed(edit));
        let (lesson, (edit, reason)) = confirmed.next()?;
        // `python3` and `uv run python` are two environments, and only the agent knows which it means.
        confirmed.all(|(_, (other, _))| other == edit).then(|| (edit.clone(), (lesson.id, reason.clone())))
    }

    fn cure(&self, slip: &Slip) -> Option<(Edit, String)> {
        let (job, whole) = (self.job(), self.start..self.start + self.word.len());
        let folder = resolve(self.call.cwd, job.dir.as_deref().unwrap_or("."), self.call.user_home);
        let name = code(slip.word, 60);
        if slip.kind == SlipKind::FailedCd {
            return Some((self.other_cd(slip)?, format!("there is no folder {name} where the shell is")));
        }
        // What is known of this project says nothing of another, nor of another machine.
        let is_elsewhere = job.matches_any(SHELL.carriers) || job.dir.as_ref().is_some_and(|dir| dir.contains('$'));
        if !slip.is_in(job) || is_elsewhere || !real(&folder).starts_with(real(self.call.root)) {
            return None;
        }
        let (text, reason) = match slip.kind {
            SlipKind::MissingProgram => {
                let is_first = job.prefix.iter().chain(&job.words).position(|word| !is_assignment(word));
                (self.call.stages[self.stage].offsets[is_first?] == self.start && !is_on_path(slip.word))
                    .then_some(())?;
                (self.same_program(slip.change, &folder)?, format!("{name} is not on the PATH"))
            }
            SlipKind::Rejected => {
                (self.same_verb(slip.change, &folder)?, format!("{} rejects {name}", code(job.name(), 60)))
            }
            _ => {
                let is_literal = self.word.contains(WILDCARDS)
                    && !self.word.contains(['"', '\'', '\\', '$', '`', '{', '~', '<', '>']);
                (is_literal
                    && slip.is_machine_wide
                    && slip.change.only_quotes()
                    && !may_match_a_file(self.word, &folder))
                .then_some(())?;
                let (flag, pattern) = self.word.split_at(if slip.word == self.word { 0 } else { slip.word.len() });
                (format!("{flag}{}", shell_word(pattern)), "the shell fails on a pattern that matches no file".into())
            }
        };
        Some(((whole, text), reason))
    }

    /// Another spelling of it, or a path to it, behind a launcher or not.
    fn same_program(&self, change: &CommandChange, folder: &Path) -> Option<String> {
        let mut words = change.added.clone();
        match &change.removed[..] {
            [] => words.push(self.word.into()),
            [old] if old == self.word => {}
            _ => return None,
        }
        let (text, (program, launcher)) = (words.join(" "), words.split_last()?);
        let is_launcher = || {
            let has_option = launcher.iter().any(|word| is_flag(word) && !["-m", "--"].contains(&word.as_str()));
            let job = Job { words: launcher.to_vec(), ..Job::default() };
            job.matches_any(SHELL.launchers)
                && !has_option
                && (job.operands().len() <= 1 || job.words.ends_with(&["--".into()]))
        };
        let is_there = |word: &String| !word.contains('/') || resolve(folder, word, self.call.user_home).is_file();
        let is_same = is_respelling(self.word, file_name(program)) && (launcher.is_empty() || is_launcher())
            || !text.contains('/') && is_respelling(self.word, &text);
        let is_plain = |word: &String| shell_word(word.trim_start_matches("~/")) == word.trim_start_matches("~/");
        (is_same && change.to.contains(&text) && words.iter().all(|word| is_plain(word) && is_there(word)))
            .then_some(text)
    }

    fn same_verb(&self, change: &CommandChange, folder: &Path) -> Option<String> {
        let (job, offsets) = (self.job(), &self.call.stages[self.stage].offsets);
        let at = job.words.iter().position(|word| word == self.word)?;
        // A flag may send it to another package, which has tasks of its own.
        let has_flags = job.args().take_while(|arg| *arg != "--").any(is_flag);
        let is_the_verb = job.verbs().contains(&self.word) && offsets[job.prefix.len() + at] == self.start;
        (is_the_verb && !(job.is_task() && has_flags)).then_some(())?;
        let is_defined = || {
            let folders = folder.ancestors().filter(|above| above.starts_with(self.call.root));
            let mut files = folders.flat_map(|folder| SHELL.task_files.iter().map(|name| folder.join(name)));
            files.any(|file| file.is_file() && fs::read_to_string(file).is_ok_and(|text| text.contains(self.word)))
        };
        match (&change.removed[..], &change.added[..]) {
            ([], [run]) if at == 1 => Some(format!("{run} {}", self.word)),
            ([_], [new])
                if is_respelling(self.word, new) && shell_word(new) == *new && !(job.is_task() && is_defined()) =>
            {
                Some(new.clone())
            }
            _ => None,
        }
    }

    /// The `cd` that begins a line, if its folder is not there, but is where the work passed.
    fn other_cd(&self, slip: &Slip) -> Option<Edit> {
        let Call { line, stages, cwd, root, .. } = *self.call;
        let is_first_cd = self.stage == 0 && self.job().prefix.is_empty() && self.job().words == ["cd", self.word];
        let is_plain = is_inside(self.word) && !self.word.starts_with('.') && shell_word(self.word) == self.word;
        (is_first_cd && is_plain && !cwd.join(self.word).exists()).then_some(())?;
        let mut found = cwd.ancestors().filter(|base| base.starts_with(root)).map(|base| tidy(&base.join(self.word)));
        let target: PathBuf = found.find(|folder| folder.is_dir())?;
        let is_where_it_passed = slip.change.folder.as_ref().is_none_or(|folder| root.join(folder) == target);
        (is_where_it_passed && !found.any(|folder| folder.is_dir())).then_some(())?;
        let end = self.start + self.word.len();
        match stages.get(1).and_then(|next| next.offsets.first()) {
            Some(&next) if target == cwd && line[end..next].trim() == "&&" => {
                Some((stages[0].offsets[0]..next, String::new()))
            }
            _ => Some((self.start..end, shell_word(target.to_str()?))),
        }
    }
}

/// The same letters, with other signs between them, two of them swapped, or a version where there was none.
fn is_respelling(old: &str, new: &str) -> bool {
    let bare = |word: &str| word.chars().filter(|c| c.is_alphanumeric()).collect::<Vec<_>>();
    let versioned = new.strip_prefix(old).filter(|_| SHELL.versioned.has(old));
    let (old, new) = (bare(old), bare(new));
    let is_swapped = |at: usize| {
        let mut swapped = old.clone();
        swapped.swap(at - 1, at);
        swapped == new
    };
    old == new
        || versioned.is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'))
        || old.len() >= 4 && old.iter().all(|c| c.is_alphabetic()) && (1..old.len()).any(is_swapped)
}

/// Then the shell would expand it, and quotes would change what it means.
fn may_match_a_file(pattern: &str, folder: &Path) -> bool {
    let start = pattern.find(WILDCARDS).unwrap_or(0);
    let (parent, rest) = pattern.split_at(pattern[..start].rfind('/').map_or(0, |slash| slash + 1));
    let name = rest.split('/').next().unwrap_or(rest);
    let loose = name.find(['?', '[', '(']).map_or(name.into(), |at| format!("{}*", &name[..at]));
    let mut entries = fs::read_dir(folder.join(parent)).into_iter().flatten().flatten();
    !folder.join(pattern).exists() && entries.any(|entry| glob(&loose, &entry.file_name().to_string_lossy()))
}
