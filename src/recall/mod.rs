//! Decides what an agent is told. Silence is the default.

pub mod briefing;
pub mod correction;
pub mod facts;
pub mod failure;
mod gate;
mod maxim;
mod pair;
pub mod prevent;
pub mod prompt;
pub mod render;
mod score;
pub mod search;
mod spelling;
pub mod triggers;
mod verdict;
pub mod watchdog;
mod whereabouts;

use anyhow::Result;
pub use score::{Factors, decay};
use serde::Serialize;
use verdict::Verdict;

use crate::learn::Context;
use crate::model::{Advised, Episode, EpisodeId, ProjectId, Reason};
use crate::store::{AdviceKind, Store};
use crate::support::add_new;
use crate::support::key::Key;

/// The most characters in one injection, and the most episodes.
pub const MAX_CHARS: usize = 1200;
const MAX_EPISODES: usize = 3;

#[derive(Debug, Serialize)]
pub struct Candidate {
    pub id: EpisodeId,
    #[serde(skip)]
    pub episode: Episode,
    /// Which diagnostic of the failure it matched, and which of its own.
    #[serde(skip)]
    matched: (usize, usize),
    /// The two are the same but for numbers.
    #[serde(skip)]
    is_exact: bool,
    /// By this an agent is known to have heard it.
    #[serde(skip)]
    key: Key,
    pub score: f32,
    pub factors: Factors,
    pub shown: bool,
    /// Why it was or was not shown.
    pub reason: Reason,
}

/// An episode that is close in meaning. Only the `semantic` feature finds any.
#[derive(Clone, Copy, Debug)]
pub struct Neighbour {
    pub id: EpisodeId,
    pub cosine: f32,
    pub in_own_topic: bool,
    /// How fast it decays: slower in a large, active topic, and faster in none.
    pub ageing: f32,
}

/// The episodes that BM25 proposes for `terms`, then the other neighbours.
fn propose(
    store: &Store,
    projects: &[ProjectId],
    terms: &[String],
    limit: usize,
    near: &[Neighbour],
) -> Result<Vec<(Option<Neighbour>, Episode)>> {
    let mut ids = store.propose(projects, terms, limit)?;
    add_new(&mut ids, &near.iter().take(limit).map(|neighbour| neighbour.id).collect::<Vec<_>>(), usize::MAX);
    let episodes = store.episodes(ids)?.into_iter().filter(|episode| projects.contains(&episode.project));
    Ok(episodes.map(|episode| (near.iter().find(|neighbour| neighbour.id == episode.id).copied(), episode)).collect())
}

/// Words for the agent, with one line about them for the user.
pub struct Message {
    pub text: String,
    pub notice: String,
}

/// What was weighed, and what is said.
#[derive(Debug, Default)]
pub struct Recall {
    pub candidates: Vec<Candidate>,
    pub text: String,
}

impl Candidate {
    fn new(episode: Episode, verdict: Verdict, factors: impl FnOnce(&Episode, f32) -> Factors) -> Self {
        let (strength, reason) = (verdict.strength(), verdict.reason());
        let factors = factors(&episode, strength);
        Self {
            id: episode.id,
            key: episode.uid,
            episode,
            matched: (0, 0),
            is_exact: false,
            score: factors.product(),
            factors,
            shown: strength > 0.0,
            reason,
        }
    }

    fn withhold(&mut self, reason: Reason) {
        if self.shown {
            (self.shown, self.reason) = (false, reason);
        }
    }
}

impl Recall {
    /// Renders the candidates that are still to be shown, in order, until `room` is used up, and records that they were.
    fn deliver(
        &mut self,
        context: &mut Context,
        kind: AdviceKind,
        room: usize,
        render: impl Fn(&Context, &Candidate, bool) -> String,
    ) -> Result<Vec<(usize, Advised)>> {
        let mut advised = Vec::new();
        for candidate in self.candidates.iter_mut().filter(|candidate| candidate.shown) {
            let block = render(context, candidate, advised.is_empty());
            // Changed lines keep the line that introduces them.
            let is_news = |line: &&str| {
                line.starts_with("    ") || !self.text.contains(line) || block.contains(&format!("{line}    "))
            };
            let block: String = block.split_inclusive('\n').filter(is_news).collect();
            let length = block.chars().count();
            if advised.len() == MAX_EPISODES || self.text.chars().count() + length > room {
                candidate.withhold(Reason("the injection is full"));
                continue;
            }
            self.text += &block;
            context.thread.say_once(candidate.key);
            context.store.update(candidate.id, |episode| episode.feedback.shown += 1)?;
            let advice = context.store.add_advice(context.actor, context.project, kind, Some(candidate.id), length)?;
            advised.push((candidate.matched.0, Advised { advice, episode: candidate.id }));
        }
        Ok(advised)
    }
}
