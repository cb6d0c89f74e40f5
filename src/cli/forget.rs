use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use clap::{ArgGroup, Args};
use serde_json::json;

use super::show::{episode, parse_id};
use super::{App, confirm};
use crate::clock::Time;
use crate::episode::{Episode, Id};
use crate::report::episode_row;
use crate::store::{Store, faults};
use crate::text::counted;

const NEVER: Time = Time(i64::MAX);

/// Erase records for good: neither `learn` nor `import` brings them back
#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true).multiple(true)))]
pub struct Forget {
    /// Records by number
    #[arg(value_name = "ID", value_parser = parse_id, group = "what", conflicts_with_all = ["all", "project", "before", "matching"])]
    ids: Vec<Id>,
    /// Everything, in every project
    #[arg(long, group = "what", conflicts_with_all = ["project", "before", "matching"])]
    all: bool,
    /// Everything in this project; with --before or --matching, only in this project
    #[arg(long, group = "what")]
    project: bool,
    /// What was last seen before this date (2027-01-31, UTC)
    #[arg(long, value_name = "DATE", group = "what")]
    before: Option<Time>,
    /// What holds this text, in upper or lower case
    #[arg(long, value_name = "TEXT", group = "what", allow_hyphen_values = true)]
    matching: Option<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Only list what would be erased
    #[arg(long)]
    dry_run: bool,
}

impl Forget {
    pub fn run(self, app: &App) -> Result<()> {
        ensure!(
            self.matching.as_ref().is_none_or(|text| !text.trim().is_empty()),
            "--matching needs some text; --all erases everything"
        );
        let store = if self.dry_run { app.read()?.0 } else { app.write()? };
        let project = self.project.then(|| store.find_project(&app.project)).transpose()?;
        let ids = self.select(&store, project)?;
        if !app.json {
            for episode in store.episodes(ids.iter().take(20).copied())? {
                say!("{}", episode_row(&episode, app.now));
            }
        }
        let records = counted(ids.len(), "record");
        if !self.dry_run {
            if self.ids.is_empty() && !self.yes {
                match confirm(&format!("Erase {records}, and the activity behind them, for good?"))? {
                    Some(true) => {}
                    Some(false) => bail!("nothing was erased"),
                    None => bail!("this would erase {records}; add --yes to do so without a terminal"),
                }
            }
            store.write(|| self.erase(app, &store, project, &ids))?;
            store.scrub_files()?;
            #[cfg(feature = "semantic")]
            app.pipeline.semantic.scrub(&store)?;
            if self.all || self.matching.is_some() {
                faults::clear(&app.home().data)?;
            }
            let files = std::fs::read_dir(&app.home().data)?.flatten();
            for file in files.filter(|file| file.file_name().to_string_lossy().starts_with("ruined-")) {
                match self.all {
                    true => std::fs::remove_file(file.path())?,
                    false => eprintln!("{} was set aside by a repair, and may hold the same", file.path().display()),
                }
            }
        }
        if !app.printed(&json!({"forgotten": ids, "count": ids.len(), "dry_run": self.dry_run}))? {
            say!("{} {records}.", if self.dry_run { "Would erase" } else { "Erased" });
        }
        Ok(())
    }

    fn select(&self, store: &Store, project: Option<Id>) -> Result<Vec<Id>> {
        let mut ids = Vec::new();
        for &id in &self.ids {
            crate::episode::add_new(&mut ids, &[episode(store, id)?.id], usize::MAX);
        }
        if self.ids.is_empty() {
            let holds = |episode: &Episode, text: &String| {
                texts(episode)
                    .chain(commands(episode))
                    .chain(places(episode))
                    .chain([episode.searchable_text()])
                    .any(|own| own.to_lowercase().contains(&text.to_lowercase()))
            };
            store.each_episode(project, |episode| {
                let is_selected = self.before.is_none_or(|date| episode.last_seen < date)
                    && self.matching.as_ref().is_none_or(|text| holds(&episode, text));
                ids.extend(is_selected.then_some(episode.id));
                Ok(())
            })?;
        }
        Ok(ids)
    }

    fn erase(&self, app: &App, store: &Store, project: Option<Id>, ids: &[Id]) -> Result<()> {
        // Each record costs a search through all steps, so beyond a few, their projects' steps go altogether.
        let is_picked = !self.ids.is_empty() || self.matching.is_some();
        let mut projects = BTreeSet::new();
        for &id in ids {
            let Some(episode) = store.episode(id)? else { continue };
            store.forget_episode(&episode, app.now)?;
            if is_picked && ids.len() > 20 {
                projects.insert(episode.project);
            } else if is_picked {
                // The steps that it was learned from quote it. A very short line would take unrelated ones along.
                texts(&episode)
                    .filter(|text| text.len() >= 6)
                    .try_for_each(|text| store.forget_text(Some(episode.project), &text, NEVER))?;
                // Its commands are also run on other days, for other reasons.
                let during = episode.first_seen.minus(episode.cost.millis_to_fix as i64 + 1)..=episode.last_seen;
                commands(&episode)
                    .try_for_each(|command| store.forget_runs(episode.project, &command, during.clone()))?;
            }
        }
        projects.into_iter().try_for_each(|project| store.forget_steps(Some(project), NEVER))?;
        match &self.matching {
            Some(text) => store
                .forget_text(project, text, self.before.unwrap_or(NEVER))
                .and_then(|()| store.forget_names(project, text)),
            None if self.ids.is_empty() => store.forget_activity(project, self.before.unwrap_or(NEVER)),
            None => Ok(()),
        }
    }
}

/// What an episode quotes, each as a step holds it.
fn texts(episode: &Episode) -> impl Iterator<Item = String> {
    let diagnostics = episode
        .diagnostics
        .iter()
        .flat_map(|diagnostic| [Some(diagnostic.text.clone()), diagnostic.test.clone(), diagnostic.source.clone()])
        .flatten();
    let fix =
        episode.fix.iter().flat_map(|fix| fix.texts()).map(|text| text.trim_start_matches(['+', '-', ' ']).to_owned());
    let tried = episode.tried.iter().map(|attempt| attempt.text.clone());
    diagnostics.chain(fix).chain(tried).chain([episode.title.clone()])
}

fn commands(episode: &Episode) -> impl Iterator<Item = String> {
    episode.fix.iter().map(|fix| fix.proof.clone()).chain(episode.job.iter().map(|job| job.text()))
}

fn places(episode: &Episode) -> impl Iterator<Item = String> {
    let dir = episode.job.iter().filter_map(|job| job.dir.as_ref());
    dir.chain(&episode.origin).cloned()
}
