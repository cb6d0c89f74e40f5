//! Decides what an agent is told. Silence is the default.

pub mod briefing;
pub mod failure;
mod gate;
pub mod prevent;
pub mod prompt;
pub mod render;
mod score;
pub mod search;
pub mod watchdog;

use anyhow::Result;
pub use score::Factors;
use serde::Serialize;

use crate::episode::{Episode, Id};
use crate::learn::Context;
use crate::store::AdviceKind;
use crate::thread::Advised;

/// The most characters in one injection, and the most episodes.
pub const MAX_CHARS: usize = 1200;
const MAX_EPISODES: usize = 3;

#[derive(Debug, Serialize)]
pub struct Candidate {
    pub id: Id,
    #[serde(skip)]
    pub episode: Episode,
    /// Which diagnostic of the failure it matched, and which of its own.
    #[serde(skip)]
    matched: (usize, usize),
    pub score: f32,
    pub factors: Factors,
    pub shown: bool,
    /// Why it was or was not shown.
    pub reason: &'static str,
}

/// What was weighed, and what is said.
#[derive(Debug, Default)]
pub struct Recall {
    pub candidates: Vec<Candidate>,
    pub text: String,
}

impl Candidate {
    /// `verdict` is how well it matches and why, or why it does not.
    fn new(episode: Episode, verdict: gate::Verdict, factors: impl FnOnce(&Episode, f32) -> Factors) -> Self {
        let (strength, reason) = verdict.unwrap_or_else(|reason| (0.0, reason));
        let factors = factors(&episode, strength);
        Self {
            id: episode.id,
            episode,
            matched: (0, 0),
            score: factors.product(),
            factors,
            shown: strength > 0.0,
            reason,
        }
    }

    fn withhold(&mut self, reason: &'static str) {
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
            let length = block.chars().count();
            if advised.len() == MAX_EPISODES || self.text.chars().count() + length > room {
                candidate.withhold("the injection is full");
                continue;
            }
            self.text += &block;
            context.thread.say_once(candidate.episode.uid);
            context.store.update(candidate.id, |episode| episode.feedback.shown += 1)?;
            let advice = context.store.add_advice(context.actor, context.project, kind, Some(candidate.id), length)?;
            advised.push((candidate.matched.0, Advised { advice, episode: candidate.id }));
        }
        Ok(advised)
    }
}
