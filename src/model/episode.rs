//! The record that memory is made of: one failure with what fixed it, one finished task, or one note.

use serde::{Deserialize, Serialize};

use super::diagnostic::Diagnostic;
use super::fix::{Fix, FixKind};
use super::ids::{CheckoutId, EpisodeId, ProjectId};
use super::trigger::Trigger;
use crate::rules::Cause;
use crate::shell::Job;
use crate::support::add_new;
use crate::support::clock::Time;
use crate::support::is_default;
use crate::support::key::Key;

pub const MAX_SESSIONS: usize = 12;
pub const MAX_DIAGNOSTICS: usize = 6;
pub const MAX_ATTEMPTS: usize = 4;
pub const MAX_FILES: usize = 8;
/// Characters in an amendment, which must fit into advice beside the lesson.
pub const MAX_REMARK: usize = 400;
/// A failing command that ran longer than this was costly.
const COSTLY_MILLIS: u64 = 30_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    #[serde(skip)]
    pub id: EpisodeId,
    #[serde(skip)]
    pub project: ProjectId,
    #[serde(skip)]
    pub checkout: CheckoutId,
    /// The same on every machine that holds this lesson.
    pub uid: Key,
    pub kind: EpisodeKind,
    /// The task's title, or the text of a note.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// The command that failed, or the check that ended a task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Diagnostic>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tried: Vec<Attempt>,
    /// The files that a task changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    pub first_seen: Time,
    pub last_seen: Time,
    /// The latest sessions that it occurred in.
    #[serde(default)]
    pub sessions: Vec<Key>,
    pub occurrences: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost: Cost,
    #[serde(default, skip_serializing_if = "is_default")]
    pub feedback: Feedback,
    /// What it took to get past the failure when it was first met.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_effort: Option<Effort>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amendment: Option<Amendment>,
    /// When a note is told. Without one, in the briefing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Trigger>,
    /// A note that `export --share` may write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared: bool,
    /// The file that it was imported from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EpisodeKind {
    #[default]
    Failure,
    Task,
    Note,
}

/// The group that an episode is listed and counted in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Resolved,
    Unsolved,
    Task,
    Note,
}

impl Standing {
    pub fn name(self) -> &'static str {
        match self {
            Self::Resolved => "resolved",
            Self::Unsolved => "unsolved",
            Self::Task => "task",
            Self::Note => "note",
        }
    }
}

/// What a person has said of a lesson. An empty one takes that back, also where it was shared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Amendment {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// Its fix is retired.
    #[serde(skip_serializing_if = "is_default")]
    pub wrong: bool,
    /// That person is not this store's owner.
    #[serde(skip_serializing_if = "is_default")]
    pub imported: bool,
}

/// From a failure to its proof.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Effort {
    pub steps: u32,
    pub millis: u32,
}

/// The worst that one occurrence cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    pub failed_runs: u32,
    pub millis_to_fix: u64,
    pub millis_to_fail: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Feedback {
    pub shown: u32,
    pub followed: u32,
    pub helped: u32,
    pub misled: u32,
    /// Without having been advised, the fix was tried in vain, or the failing command worked.
    pub contradicted: u32,
    /// The failing command has passed, unchanged, since the last occurrence.
    pub worked_since: bool,
    /// The form that worked has passed in a session that did not meet the failure.
    #[serde(skip_serializing_if = "is_default")]
    pub passed_again: bool,
    /// A command that was corrected by it could not run either.
    #[serde(skip_serializing_if = "is_default")]
    pub correction_failed: bool,
    /// How many briefings have told it since an agent last did such work.
    #[serde(skip_serializing_if = "is_default")]
    pub idle: u32,
}

/// Something that did not work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub text: String,
    /// The text names only the file, since no line of the edit was kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_unquoted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<EditSignature>,
    #[serde(default)]
    pub sessions: Vec<Key>,
}

/// Enough of an edit to know it when it is made again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EditSignature {
    pub file: String,
    pub intent: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    pub lines: u32,
}

impl EditSignature {
    pub fn repeats(&self, other: &Self) -> bool {
        let same_symbol = self.symbol.is_some() && self.symbol == other.symbol;
        self.intent == other.intent && self.file == other.file && (same_symbol || self.lines == other.lines)
    }
}

impl Feedback {
    fn plus(self, other: Self) -> Self {
        Self {
            shown: self.shown + other.shown,
            followed: self.followed + other.followed,
            helped: self.helped + other.helped,
            misled: self.misled + other.misled,
            contradicted: self.contradicted + other.contradicted,
            worked_since: self.worked_since || other.worked_since,
            passed_again: self.passed_again || other.passed_again,
            correction_failed: self.correction_failed || other.correction_failed,
            idle: self.idle.min(other.idle),
        }
    }
}

impl Cost {
    pub fn max(self, other: Self) -> Self {
        Self {
            failed_runs: self.failed_runs.max(other.failed_runs),
            millis_to_fix: self.millis_to_fix.max(other.millis_to_fix),
            millis_to_fail: self.millis_to_fail.max(other.millis_to_fail),
        }
    }
}

impl Episode {
    pub fn new(project: ProjectId, kind: EpisodeKind, uid: Key, at: Time) -> Self {
        Self { project, kind, uid, first_seen: at, last_seen: at, occurrences: 1, ..Self::default() }
    }

    /// It has the parts that its kind must have.
    pub fn is_whole(&self) -> bool {
        self.kind != EpisodeKind::Failure || self.job.is_some() && !self.diagnostics.is_empty()
    }

    pub fn standing(&self) -> Standing {
        match self.kind {
            EpisodeKind::Failure if self.fix.is_some() => Standing::Resolved,
            EpisodeKind::Failure => Standing::Unsolved,
            EpisodeKind::Task => Standing::Task,
            EpisodeKind::Note => Standing::Note,
        }
    }

    /// What it is about, in one line.
    pub fn headline(&self) -> &str {
        self.diagnostics.first().map_or(&self.title, |diagnostic| &diagnostic.text)
    }

    pub fn importance(&self) -> f32 {
        let minutes = (self.cost.millis_to_fix as f32 / 60_000.0).min(30.0);
        let cost =
            0.1 * self.cost.failed_runs.min(5) as f32 + 0.02 * minutes + 0.5 * (self.occurrences.max(1) - 1) as f32;
        0.5 + 0.5 * cost / (cost + 1.0)
    }

    /// How often the fix worked, and how often it was tried.
    pub fn record(&self) -> (u32, u32) {
        let failures = self.feedback.misled.saturating_add(self.feedback.contradicted);
        (self.occurrences, self.occurrences.saturating_add(failures))
    }

    pub fn is_discredited(&self) -> bool {
        self.feedback.misled >= 2 && self.feedback.misled > self.feedback.helped || self.is_retired()
    }

    pub fn is_retired(&self) -> bool {
        self.amendment.as_ref().is_some_and(|amendment| amendment.wrong)
    }

    pub fn has_fix_among(&self, fixes: &[Fix]) -> bool {
        self.fix.iter().any(|own| fixes.iter().any(|fix| fix.agrees_with(own)))
    }

    /// Its amendment, if that has words.
    pub fn remark(&self) -> Option<&Amendment> {
        self.amendment.as_ref().filter(|amendment| !amendment.text.is_empty())
    }

    /// Its fix, unless that is retired.
    pub fn told_fix(&self) -> Option<&Fix> {
        self.fix.as_ref().filter(|_| !self.is_retired())
    }

    /// Its fix, if that may be recommended before the failure is there.
    pub fn sound_fix(&self) -> Option<&Fix> {
        self.fix.as_ref().filter(|fix| !fix.bypass && fix.kind() != FixKind::Retry && !self.is_discredited())
    }

    /// `Some` for a rule: a real fix, confirmed in two or more sessions.
    pub fn confidence(&self) -> Option<f32> {
        self.sound_fix().filter(|fix| !fix.partial && self.sessions.len() >= 2 && !fix.gist().is_empty())?;
        let (worked, tried) = self.record();
        Some(worked as f32 / tried as f32 * worked as f32 / (worked as f32 + 1.5))
    }

    pub fn confidence_label(&self) -> Option<&'static str> {
        match self.confidence()? {
            0.8.. => Some("high confidence"),
            0.6.. => Some("medium confidence"),
            0.5.. => Some("emerging pattern"),
            _ => None,
        }
    }

    /// A program or package was missing, and a set-up that does not name it brought it.
    pub fn supplies_anything(&self) -> bool {
        let missing = self.diagnostics.first().and_then(Diagnostic::missing);
        missing.zip(self.sound_fix()).is_some_and(|(name, fix)| {
            fix.kind() == FixKind::Setup && !fix.is_guess && !fix.setup.iter().any(|command| command.contains(name))
        })
    }

    /// A set-up put the layout right, as it would for any file.
    pub fn mends_the_layout(&self) -> bool {
        let is_of_layout = |job: &Job| self.diagnostics.iter().any(|error| error.faults_the_layout(job));
        self.job.as_ref().is_some_and(is_of_layout)
            && self.fix.as_ref().is_some_and(|fix| fix.kind() == FixKind::Setup && !fix.is_guess && !fix.bypass)
    }

    /// It hung, or took long to fail for a reason other than a red test.
    pub fn is_costly(&self) -> bool {
        let cause = self.diagnostics.first().map(|diagnostic| diagnostic.cause);
        cause == Some(Cause::Timeout) || self.cost.millis_to_fail > COSTLY_MILLIS && cause != Some(Cause::Assertion)
    }

    pub fn touched_files(&self) -> impl Iterator<Item = &String> {
        let fixed = self.fix.iter().flat_map(|fix| &fix.edits).map(|edit| &edit.file);
        let failed = self.diagnostics.iter().filter_map(|diagnostic| diagnostic.file.as_ref());
        let tried = self.tried.iter().filter_map(|attempt| Some(&attempt.edit.as_ref()?.file));
        fixed.chain(failed).chain(tried).chain(&self.files)
    }

    pub fn searchable_text(&self) -> String {
        let mut parts: Vec<String> = self.diagnostics.iter().map(|diagnostic| diagnostic.text.clone()).collect();
        parts.extend([self.title.clone()].into_iter().chain(self.job.as_ref().map(Job::text)));
        parts.extend(self.fix.iter().flat_map(Fix::texts).chain(self.touched_files().cloned()));
        parts.extend(self.remark().map(|remark| remark.text.clone()));
        parts.extend(self.trigger.iter().map(|trigger| trigger.pattern().to_owned()));
        parts.join("\n")
    }

    /// Takes in `other`, which holds other occurrences of the same lesson.
    pub fn merge(&mut self, other: &Self) {
        self.absorb(other);
        self.occurrences = self.occurrences.saturating_add(other.occurrences);
        self.feedback = self.feedback.plus(other.feedback);
        self.amendment = self.amendment.take().or_else(|| other.amendment.clone());
    }

    /// Adds the sessions, attempts and diagnostics that only `other` has, and counts nothing.
    pub fn absorb(&mut self, other: &Self) {
        add_new(&mut self.sessions, &other.sessions, MAX_SESSIONS);
        for attempt in &other.tried {
            let same = |known: &&mut Attempt| match (&known.edit, &attempt.edit) {
                (Some(known), Some(edit)) => known.repeats(edit),
                _ => known.text == attempt.text,
            };
            match self.tried.iter_mut().find(same) {
                Some(known) => add_new(&mut known.sessions, &attempt.sessions, MAX_SESSIONS),
                None => self.tried.push(attempt.clone()),
            }
        }
        self.tried.sort_by_key(|attempt| std::cmp::Reverse(attempt.sessions.len()));
        self.tried.truncate(MAX_ATTEMPTS);
        for diagnostic in &other.diagnostics {
            if self.diagnostics.len() < MAX_DIAGNOSTICS
                && self.diagnostics.iter().all(|known| known.key() != diagnostic.key())
            {
                self.diagnostics.push(diagnostic.clone());
            }
        }
        if other.first_seen < self.first_seen {
            (self.first_seen, self.first_effort) = (other.first_seen, other.first_effort);
        }
        self.last_seen = self.last_seen.max(other.last_seen);
        self.cost = self.cost.max(other.cost);
    }
}
