//! Recall by task, at a prompt. A weak match there is noise in every later request, so the gate is strict.

use anyhow::Result;

use super::score::Factors;
use super::verdict::{Reason, Verdict};
use super::{Candidate, MAX_CHARS, Neighbour, Recall, propose, render};
use crate::guard::Guard;
use crate::learn::Context;
use crate::learn::task::{MIN_TITLE_TERMS, subject};
use crate::model::{Episode, EpisodeKind, TITLE_LENGTH};
use crate::store::AdviceKind;
use crate::support::add_new;
use crate::support::terms::{coverage, overlap, term_set, terms};
use crate::support::text::{clip, head};

/// The overlap of two titles, and the cosines of embeddings, from which a match is strong.
const STRONG: f32 = 0.7;
const SAME_MEANING: f32 = 0.62;
const SAME_TASK: f32 = 0.8;

pub fn recall(context: &mut Context, prompt: &str, near: &[Neighbour], guard: &Guard) -> Result<Recall> {
    let mut recall = Recall::default();
    let prompt = head(prompt, 2000);
    let (opening, whole) = (subject(&clip(prompt, TITLE_LENGTH)), term_set(prompt));
    if subject(prompt).len() < MIN_TITLE_TERMS {
        return Ok(recall);
    }
    let mut query = Vec::new();
    add_new(&mut query, &terms(prompt), usize::MAX);
    query.truncate(16);
    for (neighbour, episode) in propose(context.store, &[context.project], &query, 8, near)? {
        let cosine = neighbour.map_or(0.0, |neighbour| neighbour.cosine);
        let title = subject(&episode.title);
        let likeness = if title.len() < MIN_TITLE_TERMS { 0.0 } else { overlap(&title, &opening) };
        let is_quoted = episode
            .diagnostics
            .iter()
            .map(|diagnostic| term_set(&diagnostic.text))
            .any(|error| error.len() >= 4 && coverage(&error, &whole) >= 0.9);
        let verdict = match episode.kind {
            _ if context.thread.said.contains(&episode.uid) => Verdict::Rejected(Reason("this agent knows it already")),
            EpisodeKind::Failure if episode.fix.as_ref().is_none_or(|fix| fix.bypass) || episode.is_discredited() => {
                Verdict::Rejected(Reason("it has no real fix"))
            }
            EpisodeKind::Failure if is_quoted => Verdict::Match(1.0, Reason("the prompt quotes its error")),
            EpisodeKind::Note if title.len() >= MIN_TITLE_TERMS && coverage(&title, &whole) >= STRONG => {
                Verdict::Match(0.8, Reason("the prompt is about this note"))
            }
            // Under a title that says nothing of the failure, it was only met on the way.
            EpisodeKind::Failure
                if likeness >= STRONG && title.intersection(&term_set(episode.headline())).count() >= 2 =>
            {
                Verdict::Match(likeness * 0.9, Reason("the same task met it"))
            }
            EpisodeKind::Task if likeness >= STRONG && episode.occurrences <= 3 => {
                Verdict::Match(likeness, Reason("a task with much the same title"))
            }
            EpisodeKind::Failure | EpisodeKind::Note if cosine >= SAME_MEANING => {
                Verdict::Match(cosine, Reason("the prompt means much the same"))
            }
            EpisodeKind::Task if cosine >= SAME_TASK && episode.occurrences <= 3 => {
                Verdict::Match(cosine, Reason("a task that means much the same"))
            }
            _ => Verdict::Rejected(Reason("too weak a match")),
        };
        let texts = || episode.job.iter().map(|job| job.text()).chain([episode.title.clone()]);
        let is_harmful = || episode.origin.is_some() && texts().any(|text| guard.objects_to_any_part_of(&text));
        let verdict = verdict.unless(is_harmful, Reason("it is imported, and holds a harmful command"));
        let factors = |episode: &Episode, strength| {
            Factors::of(episode, strength, context.project, None, context.actor.at).near(
                neighbour,
                episode,
                context.actor.at,
            )
        };
        recall.candidates.push(Candidate::new(episode, verdict, factors));
    }
    recall.candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    recall.candidates.sort_by_key(|candidate| (!candidate.shown, candidate.episode.origin.is_some()));
    recall.candidates.iter_mut().skip(1).for_each(|candidate| candidate.withhold(Reason("a better one was chosen")));
    let render = |context: &Context, candidate: &Candidate, is_first| {
        render::lesson(&candidate.episode, 0, is_first, context.actor.at, &context.actor.project.root)
    };
    recall.deliver(context, AdviceKind::Prompt, MAX_CHARS, render)?;
    Ok(recall)
}
