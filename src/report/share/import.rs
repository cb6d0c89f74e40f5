//! Takes records from elsewhere into the store, beside the user's own and never in their place.

use anyhow::Result;
use serde::Serialize;

use super::ExportItem;
use crate::guard::{Guard, is_destructive_bypass};
use crate::learn::twin;
use crate::model::{Episode, EpisodeKind, MAX_SESSIONS};
use crate::store::{Fact, Owner, Store};
use crate::support::key::Key;

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub added: u32,
    pub updated: u32,
    pub unchanged: u32,
    pub forgotten: u32,
    /// Of all those, the ones that hold a command which is never recommended.
    pub harmful: u32,
}

impl Imported {
    pub fn add(&mut self, store: &Store, owner: Owner, item: ExportItem, origin: &str, guard: &Guard) -> Result<()> {
        let origin = Some(origin.to_owned());
        match item {
            ExportItem::Fact(fact) => {
                self.harmful += u32::from(guard.objects_to_any_part_of(&fact.value) || guard.objects_to(&fact.value));
                self.add_fact(store, owner, &Fact { origin, ..fact })
            }
            ExportItem::Episode(mut episode) => {
                if let Some(amendment) =
                    episode.amendment.as_mut().filter(|words| guard.objects_to_any_part_of(&words.text))
                {
                    amendment.text.clear();
                    self.harmful += 1;
                }
                let is_harmful = episode.kind == EpisodeKind::Note && guard.objects_to_any_part_of(&episode.title);
                self.harmful += u32::from(
                    is_harmful || episode.fix.as_ref().is_some_and(|fix| is_destructive_bypass(fix, guard.rules)),
                );
                let origin = episode.origin.clone().or(origin);
                self.add_episode(
                    store,
                    Episode { project: owner.project, checkout: owner.checkout, origin, ..*episode },
                )
            }
        }
    }

    fn add_fact(&mut self, store: &Store, owner: Owner, fact: &Fact) -> Result<()> {
        *match store.forgotten(owner.project, Key::of(["fact", &fact.value]))? {
            Some(_) => &mut self.forgotten,
            None if store.import_fact(owner, fact)? => &mut self.added,
            None => &mut self.unchanged,
        } += 1;
        Ok(())
    }

    /// Counts are never added up: a record that arrives twice is still the same occurrences.
    fn add_episode(&mut self, store: &Store, mut episode: Episode) -> Result<()> {
        let mut is_forgotten = store.forgotten(episode.project, episode.uid)?.is_some();
        for diagnostic in &episode.diagnostics {
            is_forgotten |= store.forgotten(episode.project, diagnostic.key())?.is_some();
        }
        match twin(store, &episode)? {
            None if is_forgotten => self.forgotten += 1,
            None => {
                store.save(&mut episode)?;
                self.added += 1;
            }
            // The user's own record is told as theirs, so it takes neither words nor counts.
            Some(known) if known.origin.is_none() => self.unchanged += 1,
            Some(known) => {
                let mut merged = known.clone();
                if merged.sessions.len() + episode.sessions.len() > MAX_SESSIONS {
                    episode.sessions.clear();
                }
                merged.absorb(&episode);
                if episode.amendment.is_some() && known.amendment.as_ref().is_none_or(|amendment| amendment.imported) {
                    merged.amendment.clone_from(&episode.amendment);
                }
                merged.occurrences = known.occurrences.max(episode.occurrences).max(merged.sessions.len() as u32);
                *if merged == known { &mut self.unchanged } else { &mut self.updated } += 1;
                store.save(&mut merged)?;
            }
        }
        Ok(())
    }
}
