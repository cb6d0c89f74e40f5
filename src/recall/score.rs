//! Orders the candidates that passed the gate. It never decides whether one matches.

use serde::Serialize;

use super::Neighbour;
use crate::model::{Episode, ProjectId, Standing};
use crate::rules::language_of;
use crate::support::clock::{DAY, Time};

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Factors {
    #[serde(rename = "match")]
    pub strength: f32,
    pub decay: f32,
    pub importance: f32,
    pub outcome: f32,
    pub reuse: f32,
    pub project: f32,
    pub language: f32,
    pub folder: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<f32>,
}

impl Factors {
    /// `file` is the one that the agent's trouble is in, if that is known.
    pub fn of(episode: &Episode, strength: f32, project: ProjectId, file: Option<&str>, now: Time) -> Self {
        let files = file.zip(episode.diagnostics.first().and_then(|diagnostic| diagnostic.file.as_deref()));
        let languages = files.and_then(|(here, there)| language_of(here).zip(language_of(there)));
        let trees = files.and_then(|(here, there)| Some((here.split_once('/')?.0, there.split_once('/')?.0)));
        let feedback = episode.feedback;
        Self {
            strength,
            decay: decay(now.since(episode.last_seen)),
            importance: episode.importance(),
            outcome: if episode.standing() == Standing::Unsolved { 0.75 } else { 1.2 },
            reuse: (1.0 + 0.1 * feedback.helped as f32 - 0.35 * feedback.misled as f32).clamp(0.3, 1.3),
            project: if episode.project == project { 1.3 } else { 0.85 },
            language: if languages.is_some_and(|(here, there)| here != there) { 0.3 } else { 1.0 },
            folder: trees.map_or(1.0, |(here, there)| if here == there { 1.1 } else { 0.7 }),
            topic: None,
        }
    }

    pub fn near(self, neighbour: Option<Neighbour>, episode: &Episode, now: Time) -> Self {
        neighbour.map_or(self, |neighbour| Self {
            decay: decay((now.since(episode.last_seen) as f32 * neighbour.ageing) as i64),
            topic: neighbour.in_own_topic.then_some(1.1),
            ..self
        })
    }

    pub fn product(&self) -> f32 {
        self.strength
            * self.decay
            * self.importance
            * self.outcome
            * self.reuse
            * self.project
            * self.language
            * self.folder
            * self.topic.unwrap_or(1.0)
    }
}

pub fn decay(age: i64) -> f32 {
    match age / DAY {
        ..7 => 1.0,
        7..30 => 0.85,
        30..90 => 0.65,
        90..180 => 0.45,
        _ => 0.25,
    }
}
