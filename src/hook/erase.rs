//! What `forget` takes: the records that are picked, and all that quotes them.

use std::collections::BTreeMap;
use std::fs;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use serde_json::json;

use super::Pipeline;
use crate::clock::Time;
use crate::episode::{Episode, Id};
use crate::store::{Quotes, Store, faults};
use crate::text::{lossy, one_line};

const EVER: Time = Time(i64::MIN);
const NEVER: Time = Time(i64::MAX);
/// How many records' texts are searched for in one pass over the steps.
const BATCH: usize = 2000;

/// With no ids, all records that meet each condition.
pub struct Selection<'a> {
    pub ids: &'a [Id],
    pub project: Option<Id>,
    pub before: Option<Time>,
    pub matching: Option<&'a str>,
}

impl Pipeline {
    pub fn select(&self, store: &Store, selection: &Selection) -> Result<Vec<Id>> {
        let (mut ids, quotes) = (Vec::new(), self.quotes(selection)?);
        store.each_episode(selection.project, |episode| {
            let is_selected = selection.before.is_none_or(|date| episode.last_seen < date)
                && quotes.as_ref().is_none_or(|quotes| quotes.are_in_record(&json!(episode), episode.last_seen));
            ids.extend(is_selected.then_some(episode.id));
            Ok(())
        })?;
        // A damaged record may hold the text, and cannot be picked.
        store.ensure_all_was_read().map(|()| ids)
    }

    /// The text to match, as it is typed and as it would have been stored.
    fn quotes(&self, selection: &Selection) -> Result<Option<Quotes>> {
        let Some(text) = selection.matching.map(one_line) else { return Ok(None) };
        let from_home = text
            .strip_prefix(&*self.home.user.to_string_lossy())
            .filter(|rest| rest.starts_with('/') && rest.len() > 1);
        let spellings = from_home.map(|rest| format!("~{rest}")).into_iter().chain([text]);
        Quotes::of(spellings.map(|text| (text, EVER..=selection.before.map_or(NEVER, |date| date.minus(1))))).map(Some)
    }

    /// Returns how many steps went with the records.
    pub fn erase(&self, store: &Store, selection: &Selection, ids: &[Id], now: Time) -> Result<u32> {
        let quotes = self.quotes(selection)?;
        let is_picked = !selection.ids.is_empty() || quotes.is_some();
        let steps = store.write(|| {
            let before = store.count_steps()?;
            store.begin_erasing()?;
            for ids in ids.chunks(BATCH) {
                let mut by_project: BTreeMap<Id, Vec<_>> = BTreeMap::new();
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
                    .forget_quotes(selection.project, quotes)
                    .and_then(|()| store.forget_names(selection.project, quotes)),
                None if is_picked => Ok(()),
                None => store.forget_activity(selection.project, selection.before.unwrap_or(NEVER)),
            }?;
            Ok(before - store.count_steps()?)
        })?;
        if selection.ids.is_empty() {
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

    pub fn finish_erasing(&self, store: &Store) -> Result<()> {
        store.scrub_indexes()?;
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
