//! What is carried from one hook call to the next, for one agent in one session.

use serde::{Deserialize, Serialize};

use super::diagnostic::Diagnostic;
use super::episode::EditSignature;
use super::event::Source;
use super::ids::{AdviceId, EpisodeId, ProjectId, StepId};
use super::step::Step;
use crate::shell::Job;
use crate::support::add_new;
use crate::support::clock::Time;
use crate::support::key::Key;
use crate::support::project::Project;

/// Who acted, where and when: a [`Source`] in the form that may be stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Actor {
    pub client: String,
    pub session: Key,
    pub thread: Key,
    /// The same for a call that is delivered twice.
    pub call: Key,
    /// Whether the client named the call, so that its transcript and its hooks agree on `call`.
    pub has_call_id: bool,
    /// From a hook, and not from a transcript.
    pub live: bool,
    pub at: Time,
    pub project: Project,
}

impl Actor {
    pub fn new(source: &Source, project: Project, live: bool, content: &str) -> Self {
        let session = source.session.as_str();
        let thread = Key::of([session, source.agent.as_deref().unwrap_or_default()]);
        let call = match &source.call {
            // A resumed session copies earlier calls under a new session id. Only a long id is unique by itself.
            Some(call) if call.len() >= 24 => Key::of([call]),
            Some(call) => Key::of([session, call]),
            None => Key::of([&thread.to_string(), &source.at.0.to_string(), content]),
        };
        let (client, has_call_id) = (source.client.to_owned(), source.call.is_some());
        Self { client, session: Key::of([session]), thread, call, has_call_id, live, at: source.at, project }
    }
}

/// A step as the store returns it. Ids rise with time.
#[derive(Clone, Debug)]
pub struct Recorded {
    pub id: StepId,
    pub step: Step,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Thread {
    pub title: String,
    /// The last step that was already looked at for a finished task.
    pub settled: StepId,
    /// A guard's warning, or word of a correction, that this client can hear only after the tool has run.
    pub warning: Option<String>,
    pub open: Vec<OpenFailure>,
    /// What this agent has in its context already.
    pub said: Vec<Key>,
    /// The notes whose trigger has fired. Unlike `said`, none is dropped for room.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fired: Vec<Key>,
    /// Advice that may yet be seen to spare a failure.
    pub precautions: Vec<Precaution>,
    /// Corrected commands that have not ended yet, each by the key of its step's text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<(Key, Advised)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub running: Vec<Running>,
}

/// A command whose real result may yet come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Running {
    pub call: Key,
    pub step: StepId,
    /// What was learned from taking it for a hang.
    pub lesson: Option<EpisodeId>,
}

/// A failure that no run has proven fixed yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenFailure {
    pub project: ProjectId,
    pub diagnostic: Diagnostic,
    /// The other lines that `learned` is a lesson for. A better one is for them too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub beside: Vec<Diagnostic>,
    /// The commands that it has shown up in, oldest first.
    pub jobs: Vec<Job>,
    /// The last failing command line, its folder and its output filter.
    pub line: String,
    pub dir: String,
    /// Where the job itself ran.
    pub folder: String,
    /// What was piped into it.
    pub feeder: String,
    pub filter: String,
    pub first_step: StepId,
    pub last_step: StepId,
    pub opened: Time,
    pub failed_runs: u32,
    pub millis_to_fail: u64,
    /// Commands run since it last showed.
    pub age: u32,
    /// Those of them that did more than look.
    pub tries: u32,
    /// The episode that records it as unsolved.
    pub unsolved: Option<EpisodeId>,
    /// The lesson drawn from less than a proof, to be taken back if the failure returns or a better one comes.
    pub learned: Option<EpisodeId>,
    /// If that lesson is other work done instead, how like the failed work it is.
    pub closeness: Option<f32>,
    pub advised: Vec<Advised>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Advised {
    pub advice: AdviceId,
    pub episode: EpisodeId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Precaution {
    pub advised: Advised,
    /// The edit that was warned of. Without one, the advice was to use a working command.
    pub edit: Option<(EditSignature, u32)>,
    /// The program of that command, or that with its sub-commands.
    pub program: String,
}

impl Thread {
    /// False if it has fired before.
    pub fn first_fires(&mut self, note: Key) -> bool {
        !self.fired.contains(&note) && {
            self.fired.push(note);
            true
        }
    }

    /// False if it was said before.
    pub fn say_once(&mut self, what: Key) -> bool {
        let is_new = !self.said.contains(&what);
        add_new(&mut self.said, &[what], 200);
        is_new
    }
}
