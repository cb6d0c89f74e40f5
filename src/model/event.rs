//! What an agent did and what it is told, in no client's terms. Nothing here is redacted yet, so none of it is stored.

use std::path::PathBuf;

use crate::rules::Decision;
use crate::shell::MAX_COMMAND;
use crate::support::clock::Time;

/// One moment in an agent's work.
#[derive(Clone, Debug)]
pub struct Event {
    /// Who, where and when.
    pub source: Source,
    /// What happened.
    pub kind: EventKind,
}

/// Who acted, where and when.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The agent's program, as `onceburned timeline` names it.
    pub client: &'static str,
    /// Any text that is the same throughout one conversation, and differs between two.
    pub session: String,
    /// Set for a sub-agent, which has a context of its own.
    pub agent: Option<String>,
    /// The id of a tool call. A call that is sent twice under one id counts once.
    pub call: Option<String>,
    /// When it happened.
    pub at: Time,
    /// The absolute path of the folder that it began in, which also says what project it is of.
    pub cwd: PathBuf,
    /// Where the session began. Outside git, this keeps a `cd` from starting another project.
    pub origin: Option<PathBuf>,
    /// The client can put a question to the user. If not, a call that needs approval is denied.
    pub can_ask: bool,
    /// What is said before a tool runs reaches the model. If not, it is said after the tool has run.
    pub hears_before: bool,
    /// The client runs [`Reply::command`] in place of the command that it asked about.
    pub can_correct: bool,
    /// The client shows the user no [`Reply::notice`], so news is kept for one that does.
    pub hides_notices: bool,
}

/// What happened.
#[derive(Clone, Debug)]
pub enum EventKind {
    /// A session or a sub-agent begins. The reply is the briefing.
    Start {
        /// It goes on with a shortened context, and so has forgotten what it was told.
        compacted: bool,
    },
    /// The user gave the agent this text.
    Prompt(String),
    /// A tool is about to run. The reply may refuse it.
    Before(Action),
    /// A tool has run. If it failed, the reply says what fixed that before.
    After(Action, Outcome),
    /// A command that was reported as timed out or unfinished has ended after all, and this takes that report's place.
    /// It is known by [`Source::call`], or else by its line.
    Ended(Action, Outcome),
    /// The agent's turn is over.
    Stop,
}

/// What a tool does.
#[derive(Clone, Debug)]
pub enum Action {
    /// Runs this command line.
    Shell(String),
    /// Changes files.
    Edits(Vec<FileEdit>),
}

/// One replacement in a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileEdit {
    /// Absolute, or from [`Source::cwd`].
    pub path: String,
    /// `None` where a whole file is written, and what it held before is unknown.
    pub old: Option<String>,
    /// What takes its place.
    pub new: String,
}

/// What came of a command. An edit has the default.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// Standard output and standard error together.
    pub output: String,
    /// How it ended.
    pub end: End,
    /// How long it ran.
    pub millis: Option<u64>,
    /// The end of the output was lost, so its last line says nothing.
    pub is_cut: bool,
    /// What it changed in files, if the client saw that.
    pub edits: Vec<FileEdit>,
    /// It ran outside the sandbox that commands usually run in.
    pub left_sandbox: bool,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum End {
    /// With this exit status.
    Exit(i32),
    /// It ended, and the client did not say how.
    #[default]
    Unknown,
    /// The client gave up waiting.
    TimedOut,
    /// Sent to the background or interrupted.
    Unfinished,
}

/// What is said in answer to an event. Mostly, nothing.
#[derive(Debug, Default)]
pub struct Reply {
    /// For the model.
    pub advice: Option<String>,
    /// Keeps a tool from running, and says why; only ever [`Decision::Ask`] or [`Decision::Deny`].
    pub refusal: Option<(Decision, String)>,
    /// What to run in place of the command that was about to. Only with the setting `advice.autocorrect`.
    pub command: Option<String>,
    /// For the user.
    pub notice: Option<String>,
}

impl Source {
    /// Now, in a custom agent that passes on all that it is told.
    pub fn new(session: impl Into<String>, cwd: impl Into<PathBuf>) -> Self {
        let (session, cwd) = (session.into(), cwd.into());
        let cwd = std::path::absolute(&cwd).unwrap_or(cwd);
        Self {
            client: "generic",
            session,
            cwd,
            at: Time::now(),
            can_ask: true,
            hears_before: true,
            can_correct: true,
            ..Self::default()
        }
    }
}

impl Action {
    pub(crate) fn is_too_long(&self) -> bool {
        matches!(self, Self::Shell(line) if line.len() > MAX_COMMAND)
    }
}

impl Outcome {
    /// With nothing else known of it.
    pub fn new(output: impl Into<String>, end: End) -> Self {
        Self { output: output.into(), end, ..Self::default() }
    }
}

impl End {
    /// By a signal that someone sent, as a shell reports it.
    pub(crate) fn is_killed(self) -> bool {
        matches!(self, Self::Exit(129 | 130 | 137 | 143 | 144))
    }
}

impl Reply {
    pub(crate) fn advice(advice: Option<String>) -> Self {
        Self { advice, ..Self::default() }
    }

    /// What the model reads: the reason for a refusal, or else the advice.
    pub fn text(&self) -> Option<&str> {
        self.refusal.as_ref().map(|(_, reason)| reason.as_str()).or(self.advice.as_deref())
    }
}
