//! The agents' own formats: payloads, replies, settings and transcripts. No other module knows a client's JSON.

mod claude;
pub mod codex;
mod common;
mod copilot;
mod cursor;
mod gemini;
mod generic;
pub mod json;
mod opencode;
pub mod permissions;
pub mod transcript;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
pub use json::parse_json;
use serde_json::{Value, json};
use transcript::Reader;

use crate::model::{Event, Reply, Source};
use crate::support::clock::Time;
use crate::support::home::Home;

/// An agent's program, with the payloads that its hooks get and the replies that it takes.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Client {
    /// Claude Code
    Claude,
    /// Codex
    Codex,
    /// Gemini CLI
    Gemini,
    /// Cursor
    Cursor,
    /// Copilot CLI
    Copilot,
    /// OpenCode
    #[value(name = "opencode")]
    OpenCode,
    /// Any script or framework: see docs/clients.md
    Generic,
}

/// All that is particular to one client.
pub(crate) struct Adapter {
    name: &'static str,
    /// The event in a payload. Its time may be left out.
    event: fn(&Value) -> Result<Option<Event>>,
    reply: fn(&Value, &Reply) -> Option<Value>,
    /// Whether it sent a payload that came through Claude Code's settings, which some other clients run too.
    is_sender: fn(&Value) -> bool,
    /// A payload that reports a command as having passed, in a folder.
    pub canary: fn(&str, &str) -> Value,
    /// Its own folder, wherever its variable has moved it.
    folder: fn(&Home) -> PathBuf,
    /// What `init` installs, with `onceburned` for the binary: settings to merge in, or a whole script.
    pub hooks: &'static str,
    /// Where, from its own folder and from a project's root.
    hooks_files: [&'static str; 2],
    /// The file and the table that list its MCP servers.
    pub mcp_table: fn(&Home) -> (PathBuf, &'static str),
    /// The entry for a binary and its variables.
    pub mcp_entry: fn(&Path, Value) -> Value,
    /// Where its transcripts are, from its own folder.
    history: fn(&Home) -> Vec<PathBuf>,
    /// A reader, if the file that starts so is one of its transcripts.
    reader: fn(&Path, &str) -> Option<Box<dyn Reader>>,
}

impl Adapter {
    /// What holds unless a client says otherwise.
    const USUAL: Self = Self {
        name: "",
        event: |_| Ok(None),
        reply: |payload, reply| common::reply(payload, reply, "updatedInput"),
        is_sender: |_| false,
        canary: |_, _| Value::Null,
        folder: |home| home.user.clone(),
        hooks: "{}",
        hooks_files: ["", ""],
        mcp_table: |home| (home.user.clone(), "mcpServers"),
        mcp_entry: |binary, env| json!({"command": binary, "args": ["mcp"], "env": env}),
        history: |_| Vec::new(),
        reader: |_, _| None,
    };
}

/// The session id of `doctor`'s test event, which is answered and not remembered.
pub const CANARY: &str = "onceburned-canary";

impl Client {
    pub(crate) fn adapter(self) -> &'static Adapter {
        match self {
            Self::Claude => &claude::ADAPTER,
            Self::Codex => &codex::ADAPTER,
            Self::Gemini => &gemini::ADAPTER,
            Self::Cursor => &cursor::ADAPTER,
            Self::Copilot => &copilot::ADAPTER,
            Self::OpenCode => &opencode::ADAPTER,
            Self::Generic => &generic::ADAPTER,
        }
    }

    pub(crate) fn installable() -> impl DoubleEndedIterator<Item = Self> {
        Self::value_variants().iter().copied().filter(|client| *client != Self::Generic)
    }

    /// As the command line writes it.
    pub fn name(self) -> &'static str {
        self.adapter().name
    }

    /// The client that really called this one's hook.
    pub(crate) fn sender(self, payload: &Value) -> Self {
        Self::installable().find(|other| self == Self::Claude && (other.adapter().is_sender)(payload)).unwrap_or(self)
    }

    /// The event in a hook's payload, which happened `at` unless it says when. `None` for one that is understood and
    /// of no use.
    pub fn event(self, payload: &Value, at: Time) -> Result<Option<Event>> {
        Ok((self.adapter().event)(payload)?.map(|Event { source, kind }| {
            let at = if source.at == Time::default() { at } else { source.at };
            Event { source: Source { client: self.name(), at, ..source }, kind }
        }))
    }

    /// What a hook prints in answer to `payload`. `None` where the client wants no output.
    pub fn reply(self, payload: &Value, reply: &Reply) -> Option<Value> {
        (self.adapter().reply)(payload, reply)
    }

    /// The folder in what a client pipes to its status line.
    pub(crate) fn status_folder(payload: &Value) -> Option<PathBuf> {
        payload["cwd"].as_str().or(payload["workspace"]["current_dir"].as_str()).map(Into::into)
    }

    pub(crate) fn folder(self, home: &Home) -> PathBuf {
        (self.adapter().folder)(home)
    }

    /// With a `project`, its personal file where the client has one.
    pub(crate) fn settings_file(self, home: &Home, project: Option<&Path>) -> PathBuf {
        let [of_user, of_project] = self.adapter().hooks_files;
        project.map_or_else(|| self.folder(home).join(of_user), |root| root.join(of_project))
    }

    pub(crate) fn transcripts(self, home: &Home) -> Vec<PathBuf> {
        let places = (self.adapter().history)(home).into_iter().map(|place| self.folder(home).join(place));
        places.filter(|place| place.exists()).collect()
    }
}
