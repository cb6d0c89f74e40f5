//! The commands. Each has a file; this one has their names, and what they share.

/// Prints a line, and lets a closed pipe end the command.
macro_rules! say {
    ($($arguments:tt)*) => {{
        use std::io::Write;
        writeln!(anstream::stdout(), $($arguments)*)?
    }};
}

mod amend;
mod config;
mod doctor;
mod explain;
mod export;
mod forget;
mod guard;
mod import;
mod init;
mod learn;
#[cfg(feature = "mcp")]
mod mcp;
mod remember;
mod screen;
#[cfg(feature = "semantic")]
mod semantic;
mod show;
mod stats;
mod timeline;

use std::io::{self, IsTerminal, Read, Write};
use std::panic;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use screen::BOLD;
use serde::Serialize;

use crate::client::Client;
use crate::engine::Memory;
use crate::hook::{self, MAX_PAYLOAD};
use crate::model::ProjectId;
use crate::rules::Pack;
use crate::store::{Store, describe, is_ruined};
use crate::support::clock::Time;
use crate::support::home::{Home, open_input};
use crate::support::project::Project;
use crate::support::text::one_line;

const HELP: &str = "\
{about}

{usage-heading} {usage}

Every day:
  init         Install the hooks into your agents
  show         List what is remembered here, or show one record
  search       Search the memory
  stats        Show what the memory has done for you
  remember     Add a note of your own
  amend        Correct a lesson, or retire its fix
  forget       Erase records for good

Looking closer:
  learn        Learn from past transcripts
  explain      Show what a task or an event would be told, and why
  timeline     Show what the agents did, in order
  handoff      Sum up the latest work for the next agent or person

Sharing:
  export       Write the memory as JSON Lines or Markdown, or share it through git
  import       Read an export, or the lessons shared in this repository

Setting up:
  doctor       Check the hooks and the store
  guard        Show the guard's rules, trust scores and audit trail
  config       Read or change the settings
  uninstall    Take the hooks out again
  semantic     Download the model, or list topics (needs the `semantic` feature)
  completions  Print completions for a shell

Run by agents:
  hook, mcp, statusline

Options:
{options}

Examples:
  onceburned learn --dry-run        See what it would have told your agents
  onceburned init --learn           Install it, and learn from the past
  onceburned search 'ECONNREFUSED'  Find how a failure was fixed
  onceburned forget --matching acme Erase all that mentions a word
";

/// Experience memory for coding agents: when a failure comes back, the agent is told what fixed it
#[derive(Parser)]
#[command(version, help_template = HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Init),
    Uninstall(init::Uninstall),
    Doctor(doctor::Doctor),
    Show(show::Show),
    Search(show::Search),
    Stats(stats::Stats),
    Explain(explain::Explain),
    Remember(remember::Remember),
    Amend(amend::Amend),
    Forget(forget::Forget),
    Learn(learn::Learn),
    Export(export::Export),
    Import(import::Import),
    Timeline(timeline::Timeline),
    /// Sum up the latest work for the next agent or person
    Handoff,
    /// Show the guard's rules, trust scores and audit trail
    #[command(subcommand)]
    Guard(guard::Guard),
    /// Read or change the settings
    #[command(subcommand)]
    Config(config::Config),
    /// Recall by meaning
    #[command(subcommand)]
    Semantic(Semantic),
    /// Serve the memory, read-only, over the Model Context Protocol
    Mcp,
    /// Print one line for a client's status bar
    Statusline,
    /// Print completions for a shell
    Completions {
        shell: clap_complete::Shell,
    },
    /// Answer one event from a client, on standard input
    Hook {
        client: Client,
    },
}

#[derive(Subcommand)]
enum Semantic {
    /// Download the model (23 MB), and give existing memories their vectors
    Download {
        /// Keep the model in this folder, or use the one that is there
        #[arg(long)]
        dir: Option<PathBuf>,
    },
    /// List the topics of this project's memory
    Clusters,
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    // A hook may not exit with clap's 2, which clients take for a refusal, and has no time to build clap's parser.
    let arguments: Vec<_> = std::env::args_os().skip(1).take(2).collect();
    if let [command, client] = &arguments[..]
        && command == "hook"
        && !matches!(client.to_str(), Some("-h" | "--help"))
    {
        Client::from_str(&client.to_string_lossy(), true).into_iter().for_each(hook::run);
        return ExitCode::SUCCESS;
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if arguments.len() == 1 && arguments[0] == "hook" => {
            return error.print().map_or(ExitCode::SUCCESS, |()| ExitCode::SUCCESS);
        }
        Err(error) => error.exit(),
    };
    let ran = panic::catch_unwind(|| run(cli)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        bail!("this is a bug: {}", message.unwrap_or_default())
    });
    match ran {
        Err(error) if !is_closed_pipe(&error) => {
            let next = if is_ruined(&error) { "; `onceburned doctor --repair` saves what can be read" } else { "" };
            warn(describe(&error) + next);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(Cli { command, json }: Cli) -> Result<()> {
    let app = || App::new(json);
    match command {
        Command::Init(init) => init.run(&app()?),
        Command::Uninstall(uninstall) => uninstall.run(&App::lenient(json)?),
        Command::Doctor(doctor) => doctor.run(&App::lenient(json)?),
        Command::Show(show) => show.run(&app()?),
        Command::Search(search) => search.run(&app()?),
        Command::Stats(stats) => stats.run(&app()?),
        Command::Explain(explain) => explain.run(&app()?),
        Command::Remember(remember) => remember.run(&app()?),
        Command::Amend(amend) => amend.run(&app()?),
        Command::Forget(forget) => forget.run(&app()?),
        Command::Learn(learn) => learn.run(&app()?),
        Command::Export(export) => export.run(&app()?),
        Command::Import(import) => import.run(&app()?),
        Command::Timeline(timeline) => timeline.run(&app()?),
        Command::Handoff => timeline::handoff(&app()?),
        Command::Guard(guard) => guard.run(&app()?),
        Command::Config(config) => config.run(&App::lenient(json)?),
        #[cfg(feature = "semantic")]
        Command::Semantic(semantic) => semantic.run(&app()?),
        #[cfg(not(feature = "semantic"))]
        Command::Semantic(_) => Err(missing_feature("semantic")),
        #[cfg(feature = "mcp")]
        Command::Mcp => mcp::serve(app()?),
        #[cfg(not(feature = "mcp"))]
        Command::Mcp => Err(missing_feature("mcp")),
        Command::Statusline => stats::statusline(&app()?),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "onceburned", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        Command::Hook { client } => {
            hook::run(client);
            Ok(())
        }
    }
}

fn missing_feature(name: &str) -> anyhow::Error {
    anyhow::anyhow!("this build lacks the `{name}` feature; install it again with `--features {name}`")
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn warn(message: impl AsRef<str>) {
    // With stderr gone too, there is nowhere to say it.
    drop(writeln!(io::stderr(), "onceburned: {}", one_line(message.as_ref())));
}

struct App {
    memory: Memory,
    cwd: PathBuf,
    project: Project,
    now: Time,
    json: bool,
}

impl App {
    fn new(json: bool) -> Result<Self> {
        Self::with(Memory::open(Home::find()?)?, json)
    }

    /// For the commands that must work while the settings are broken.
    fn lenient(json: bool) -> Result<Self> {
        Self::with(Memory::lenient(Home::find()?), json)
    }

    fn with(memory: Memory, json: bool) -> Result<Self> {
        let cwd = std::env::current_dir().context("cannot tell the current folder")?;
        Ok(Self { project: memory.project_at(&cwd)?, cwd, memory, now: Time::now(), json })
    }

    fn home(&self) -> &Home {
        self.memory.home()
    }

    fn read(&self) -> Result<(Store, ProjectId)> {
        self.memory.read(&self.project)
    }

    fn guard<'a>(&'a self, packs: &'a [Pack]) -> crate::guard::Guard<'a> {
        self.memory.pipeline.guard(&self.project, &self.project.root, packs)
    }

    fn packs(&self) -> Vec<Pack> {
        self.memory.pipeline.packs(&self.project)
    }

    /// Prints `value` if JSON was asked for, and says whether it was.
    fn printed(&self, value: &impl Serialize) -> Result<bool> {
        if self.json {
            say!("{}", serde_json::to_string_pretty(value)?);
        }
        Ok(self.json)
    }
}

/// `None` without a terminal to ask on.
fn confirm(question: &str) -> Result<Option<bool>> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(None);
    }
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")))
}

fn read_input(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    open_input(path)?
        .take(MAX_PAYLOAD as u64 + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() <= MAX_PAYLOAD, "the input is over 32 MB");
    ensure!(!bytes.iter().take(8).any(|&byte| byte == 0), "the input is UTF-16 or binary; save it as UTF-8");
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// Words from the command line as one text, or standard input for `-`.
fn text_argument(words: &[String]) -> Result<String> {
    if words == ["-"] { read_input(Path::new("-")) } else { Ok(words.join(" ")) }
}
