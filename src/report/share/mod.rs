//! The export format: one versioned record a line. What is read from it is as untrusted as any tool's output.

mod import;
mod publish;

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
pub use import::Imported;
pub use publish::Publication;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::guard::destroys;
use crate::model::{
    Episode, EpisodeId, EpisodeKind, Feedback, MAX_ATTEMPTS, MAX_DIAGNOSTICS, MAX_EDITS, MAX_FILES, MAX_LINES,
    MAX_REMARK, MAX_SESSIONS, MAX_SETUP, ProjectId, is_bypass,
};
use crate::privacy::{Scrubber, is_secret_file, record};
use crate::shell::stages;
use crate::store::{Fact, Meta, ProjectRow, Store, faults};
use crate::support::clock::Time;
use crate::support::home::{Home, files_in};
use crate::support::key::Key;
use crate::support::project::Project;
use crate::support::text::{clip, file_name, head, one_line};

const VERSION: u64 = 1;
const MAX_COUNT: u32 = 1_000_000;
pub const MAX_NOTE: usize = 1000;
const OWN_FILE: Meta = Meta::Setting("shared file");

#[derive(Serialize, Deserialize)]
pub struct ExportLine {
    v: u64,
    /// Its number in the store that wrote it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    id: Option<EpisodeId>,
    /// Left out of shared files, which belong to the repository that they are in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<ProjectRow>,
    #[serde(flatten)]
    pub item: ExportItem,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum ExportItem {
    Episode(Box<Episode>),
    Fact(Fact),
}

impl ExportLine {
    pub fn new(item: ExportItem, project: ProjectRow) -> Self {
        let id = if let ExportItem::Episode(episode) = &item { Some(episode.id) } else { None };
        Self { v: VERSION, id, project: Some(project), item }
    }

    pub fn shared(episode: Episode) -> Self {
        Self { v: VERSION, id: None, project: None, item: ExportItem::Episode(episode.into()) }
    }

    pub fn parse(line: &str, scrubber: &Scrubber, now: Time) -> Result<Self> {
        let mut value: Value = serde_json::from_str(line)
            .map_err(|error| anyhow::anyhow!("not valid JSON, at column {}", error.column()))?;
        match value["v"].as_u64() {
            Some(VERSION) => {}
            Some(newer) if newer > VERSION => bail!("it has format {newer}, from a newer release; upgrade onceburned"),
            _ => bail!("not a record of `onceburned export`"),
        }
        let project = value.as_object_mut().and_then(|record| record.remove("project"));
        // Patterns know where lines end, and a colour code can hide a secret from them: so before and after cleaning.
        change_texts(&mut value, |text| head(text, 8 << 10).into());
        record::redact(&mut value, scrubber.rules);
        if change_texts(&mut value, one_line) {
            record::redact(&mut value, scrubber.rules);
        }
        change_texts(&mut value, |text| clip(text, MAX_NOTE));
        value["project"] = project.unwrap_or_default();
        let mut record: Self = serde_json::from_value(value)?;
        match &mut record.item {
            ExportItem::Episode(episode) => make_safe(episode, scrubber, now)?,
            ExportItem::Fact(fact) => {
                fact.kind = clip(&one_line(&fact.kind), 20);
                (fact.sessions, fact.last_seen) =
                    (fact.sessions.clamp(1, MAX_COUNT), fact.last_seen.clamp(Time(0), now))
            }
        }
        Ok(record)
    }
}

pub fn write_export(store: &Store, project: ProjectId, output: &mut impl Write) -> Result<()> {
    let row = store.project(project)?;
    let mut write = |item| Ok(writeln!(output, "{}", serde_json::to_string(&ExportLine::new(item, row.clone()))?)?);
    store.each_episode(Some(project), |episode| write(ExportItem::Episode(episode.into())))?;
    store.facts(project, 1)?.into_iter().try_for_each(|fact| write(ExportItem::Fact(fact)))
}

/// False if that changed none.
fn change_texts(value: &mut Value, change: impl Fn(&str) -> String) -> bool {
    let mut has_changed = false;
    record::visit(value, "", None, &mut |value, _, _| {
        if let Value::String(text) = value {
            let changed = change(text);
            has_changed |= changed != *text;
            *text = changed;
        }
    });
    has_changed
}

/// Gives a record the bounds and the marks that it would have had if it had been learned here.
fn make_safe(episode: &mut Episode, scrubber: &Scrubber, now: Time) -> Result<()> {
    let has_command = episode.job.as_ref().is_some_and(|job| !job.words.is_empty());
    ensure!(
        episode.kind != EpisodeKind::Failure || has_command && !episode.diagnostics.is_empty(),
        "a failure needs a job and a diagnostic"
    );
    ensure!(
        episode.kind == EpisodeKind::Failure || episode.fix.is_none() && episode.diagnostics.is_empty(),
        "only a failure has diagnostics and a fix"
    );
    episode.job = episode.job.take().map(|job| scrubber.job(job, false));
    if let Some(job) = &mut episode.job {
        job.intent = clip(&one_line(&job.intent), 40);
    }
    ensure!(episode.trigger.is_none() || episode.kind == EpisodeKind::Note, "only a note has a trigger");
    episode.trigger.iter().try_for_each(|trigger| trigger.check())?;
    if let Some(amendment) = &mut episode.amendment {
        (amendment.text, amendment.imported) = (clip(&amendment.text, MAX_REMARK), true);
    }
    episode.diagnostics.truncate(MAX_DIAGNOSTICS);
    episode.tried.truncate(MAX_ATTEMPTS);
    episode.sessions.truncate(MAX_SESSIONS);
    episode.files.truncate(MAX_FILES);
    episode.occurrences = episode.occurrences.clamp(1, MAX_COUNT);
    let Feedback { shown, followed, helped, misled, contradicted, .. } = &mut episode.feedback;
    [shown, followed, helped, misled, contradicted].into_iter().for_each(|count| *count = MAX_COUNT.min(*count));
    episode.cost.millis_to_fix = episode.cost.millis_to_fix.min(u32::MAX.into());
    [&mut episode.first_seen, &mut episode.last_seen].into_iter().for_each(|date| *date = (*date).clamp(Time(0), now));
    if !scrubber.keeps_excerpts && episode.kind != EpisodeKind::Note {
        episode.title.clear();
        episode.tried.retain(|attempt| attempt.edit.is_none());
    }
    if let Some(fix) = &mut episode.fix {
        let was_bypass = episode.job.as_ref().is_some_and(is_bypass);
        let mut commands = fix.setup.iter().chain(fix.command.iter().filter(|_| !was_bypass).map(|change| &change.to));
        fix.bypass |= commands.any(|command| stages(command, scrubber.rules).iter().any(|stage| is_bypass(&stage.job)))
            || episode.diagnostics.iter().any(|error| fix.silences_a_check(error));
        fix.setup.truncate(MAX_SETUP);
        fix.bypass |= destroys(fix, scrubber.rules);
        fix.edits.truncate(MAX_EDITS);
        for edit in &mut fix.edits {
            edit.lines
                .retain(|line| line.starts_with(['+', '-']) && scrubber.keeps_excerpts && !is_secret_file(&edit.file));
            edit.lines.truncate(MAX_LINES);
        }
    }
    Ok(())
}

/// Each store writes a file of its own, so that two people's exports never touch the same lines.
pub fn own_file(store: &Store, project: &Project) -> Result<PathBuf> {
    let number = match store.meta(OWN_FILE)? {
        Some(number) => number,
        None => {
            let number = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0) as i64;
            store.set_meta(OWN_FILE, number, None).map(|()| number)?
        }
    };
    Ok(project.shared_folder().join(format!("lessons-{:08x}.jsonl", number as u32)))
}

pub fn shared_files(project: &Project) -> Vec<PathBuf> {
    let mut files = files_in(&project.shared_folder(), "jsonl");
    // A clone could hold a link to any file of this machine.
    files.retain(|file| file.symlink_metadata().is_ok_and(|found| found.is_file()));
    files
}

/// Names the present state of other people's shared files. `None` if there are none.
pub fn news(store: &Store, project: &Project) -> Result<Option<String>> {
    let mut files = shared_files(project);
    if !files.is_empty() {
        let own = own_file(store, project)?;
        files.retain(|file| *file != own);
    }
    let describe = |file: &PathBuf| {
        Ok(format!(
            "{} {}",
            file_name(&file.to_string_lossy()),
            fs::metadata(file).with_context(|| format!("cannot read {}", file.display()))?.len()
        ))
    };
    let state: Vec<String> = files.iter().map(describe).collect::<Result<_>>()?;
    Ok((!state.is_empty()).then(|| format!("shared {} {}", project.main.display(), Key::of(state))))
}

/// Once for each state of the shared files.
pub fn hint(store: &Store, home: &Home, project: &Project) -> Result<Option<String>> {
    let is_news = news(store, project)?.map(|news| faults::is_news(&home.data, &news)).transpose()?;
    Ok((is_news == Some(true)).then(|| "onceburned: this repository has shared lessons that you have not imported. Read .onceburned/, then run `onceburned import`.".into()))
}
