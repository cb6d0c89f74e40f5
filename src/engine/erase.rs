//! What `forget` takes: the records that are picked, and all that quotes them.

use std::collections::BTreeMap;
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use super::Memory;
use super::pipeline::Pipeline;
use crate::model::{Episode, EpisodeId, ProjectId};
use crate::store::{Quotes, Store, faults};
use crate::support::add_new;
use crate::support::clock::Time;
use crate::support::text::{lossy, one_line};

const EVER: Time = Time(i64::MIN);
const NEVER: Time = Time(i64::MAX);
/// How many records' texts are searched for in one pass over the steps.
const BATCH: usize = 2000;

/// What [`Memory::forget`] erases.
#[derive(Clone, Copy, Debug)]
pub enum Selection<'a> {
    /// These records.
    Ids(&'a [EpisodeId]),
    /// All that meets each condition that is given. With none, everything.
    Where {
        /// It is of the project that this folder is in.
        folder: Option<&'a Path>,
        /// It was last seen before this time.
        before: Option<Time>,
        /// It holds this text, in upper or lower case.
        matching: Option<&'a str>,
    },
}

/// What was erased.
#[derive(Debug)]
pub struct Forgotten {
    /// The records.
    pub ids: Vec<EpisodeId>,
    /// How many recorded steps went with them.
    pub steps: u32,
}

/// A selection in the store's terms.
#[derive(Default)]
struct Filter<'a> {
    is_by_id: bool,
    project: Option<ProjectId>,
    before: Option<Time>,
    matching: Option<&'a str>,
}

impl Memory {
    /// Erases records for good, with the steps that quote them and every byte that either left on the disk. Neither
    /// `learn` nor `import` brings them back. An id that no record has is an error, and then nothing is erased.
    pub fn forget(&self, selection: Selection) -> Result<Forgotten> {
        self.forget_if(selection, false, |_, _| Ok(()))
    }

    /// `approve` is shown the first few records and their number, and fails to call it off.
    pub(crate) fn forget_if(
        &self,
        selection: Selection,
        dry_run: bool,
        approve: impl FnOnce(&[Episode], usize) -> Result<()>,
    ) -> Result<Forgotten> {
        if let Selection::Where { matching: Some(text), .. } = selection {
            ensure!(!one_line(text).is_empty(), "--matching needs some text; --all erases everything");
        }
        let store = if dry_run { self.store_or_empty()? } else { self.write()? };
        let was_erasing = !dry_run && store.is_erasing()?;
        if was_erasing {
            self.pipeline.finish_erasing(&store)?;
        }
        let (filter, ids) = match selection {
            Selection::Ids([]) => return Ok(Forgotten { ids: Vec::new(), steps: 0 }),
            // This is the second try, after one that deleted them and could not finish.
            Selection::Ids(ids) if was_erasing && store.episodes(ids.iter().copied())?.is_empty() => {
                return Ok(Forgotten { ids: ids.into(), steps: 0 });
            }
            Selection::Ids(named) => {
                let mut ids = Vec::new();
                add_new(&mut ids, named, usize::MAX);
                ids.iter().try_for_each(|&id| store.named_episode(id).map(drop))?;
                (Filter { is_by_id: true, ..Filter::default() }, ids)
            }
            Selection::Where { folder, before, matching } => {
                let find = |folder| {
                    let project = self.project_at(folder)?;
                    store.follow_remotes(&project).and_then(|()| store.find_project(&project))
                };
                let filter = Filter { is_by_id: false, project: folder.map(find).transpose()?, before, matching };
                let ids = self.pipeline.select(&store, &filter)?;
                (filter, ids)
            }
        };
        approve(&store.episodes(ids.iter().take(20).copied())?, ids.len())?;
        let steps = if dry_run { 0 } else { self.pipeline.erase(&store, &filter, &ids, Time::now())? };
        Ok(Forgotten { ids, steps })
    }
}

impl Pipeline {
    fn select(&self, store: &Store, filter: &Filter) -> Result<Vec<EpisodeId>> {
        let (mut ids, quotes) = (Vec::new(), self.quotes(filter)?);
        store.each_episode(filter.project, |episode| {
            let is_selected = filter.before.is_none_or(|date| episode.last_seen < date)
                && quotes.as_ref().is_none_or(|quotes| quotes.are_in_record(&json!(episode), episode.last_seen));
            ids.extend(is_selected.then_some(episode.id));
            Ok(())
        })?;
        // A damaged record may hold the text, and cannot be picked.
        store.ensure_all_was_read().map(|()| ids)
    }

    /// The text to match, as it is typed and as it would have been stored.
    fn quotes(&self, filter: &Filter) -> Result<Option<Quotes>> {
        let Some(text) = filter.matching.map(one_line) else { return Ok(None) };
        let from_home = text
            .strip_prefix(&*self.home.user.to_string_lossy())
            .filter(|rest| rest.starts_with('/') && rest.len() > 1);
        let spellings = from_home.map(|rest| format!("~{rest}")).into_iter().chain([text]);
        Quotes::of(spellings.map(|text| (text, EVER..=filter.before.map_or(NEVER, |date| date.minus(1))))).map(Some)
    }

    /// Returns how many steps went with the records.
    fn erase(&self, store: &Store, filter: &Filter, ids: &[EpisodeId], now: Time) -> Result<u32> {
        let quotes = self.quotes(filter)?;
        let is_picked = filter.is_by_id || quotes.is_some();
        let steps = store.write(|| {
            let before = store.count_steps()?;
            store.begin_erasing()?;
            for ids in ids.chunks(BATCH) {
                let mut by_project: BTreeMap<ProjectId, Vec<_>> = BTreeMap::new();
                for episode in store.episodes(ids.iter().copied())? {
                    store.forget_episode(&episode, now)?;
                    by_project.entry(episode.project).or_default().extend(quotes_of(&episode));
                }
                for (project, quotes) in by_project.into_iter().filter(|_| is_picked) {
                    store.forget_quotes(Some(project), &Quotes::of(quotes)?)?;
                }
            }
            match &quotes {
                Some(quotes) => store
                    .forget_quotes(filter.project, quotes)
                    .and_then(|()| store.forget_names(filter.project, quotes)),
                None if is_picked => Ok(()),
                None => store.forget_activity(filter.project, filter.before.unwrap_or(NEVER)),
            }?;
            Ok(before - store.count_steps()?)
        })?;
        if !filter.is_by_id {
            faults::clear_log(&self.home.data)?;
        }
        // A damaged file cannot be rewritten without some of its records.
        for path in Store::set_aside(&self.home.data) {
            let holds = |quotes: &Quotes| fs::read(&path).map_or(true, |bytes| quotes.are_in(&lossy(&bytes), EVER));
            if !ids.is_empty() || steps > 0 || quotes.as_ref().is_none_or(holds) {
                if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
            }
        }
        self.finish_erasing(store).map(|()| steps)
    }

    fn finish_erasing(&self, store: &Store) -> Result<()> {
        store.scrub_indexes()?;
        store.write_watchlist()?;
        #[cfg(feature = "semantic")]
        self.semantic.scrub(store)?;
        ensure!(
            store.finish_erasing()?,
            "the records are gone, but another program is reading the store, so its files still hold their bytes; close that program and run this again, or an agent's next turn will finish it"
        );
        Ok(())
    }
}

/// What an episode quotes, each as a step holds it.
fn quotes_of(episode: &Episode) -> impl Iterator<Item = (String, RangeInclusive<Time>)> {
    let diagnostics =
        episode.diagnostics.iter().flat_map(|found| found.test.iter().chain(&found.source).chain([&found.text]));
    let fix =
        episode.fix.iter().flat_map(|fix| fix.texts()).map(|text| text.trim_start_matches(['+', '-', ' ']).to_owned());
    let texts = diagnostics
        .chain(episode.tried.iter().map(|attempt| &attempt.text))
        .chain([&episode.title])
        .cloned()
        .chain(fix);
    // Its commands are also run on other days, for other reasons.
    let during = episode.first_seen.minus(episode.cost.millis_to_fix as i64 + 1)..=episode.last_seen;
    let commands = episode.fix.iter().map(|fix| fix.proof.clone()).chain(episode.job.iter().map(|job| job.text()));
    // A very short line would take unrelated steps along.
    texts
        .filter(|text| text.len() >= 6)
        .map(|text| (text, EVER..=NEVER))
        .chain(commands.map(move |command| (command, during.clone())))
}
