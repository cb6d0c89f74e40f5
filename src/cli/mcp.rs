//! Read-only tools over the Model Context Protocol.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{Implementation, ServerCapabilities, ServerConfig};
use rmcp::{ServerHandler, ServiceExt, schemars, tool, tool_handler, tool_router};
use serde::Deserialize;

use super::App;
use crate::model::{Action, End, Event, EventKind, Outcome, ProjectId, Source, StepId};
use crate::recall::briefing::Briefing;
use crate::recall::facts::Facts;
use crate::recall::render::{CAVEAT, TAG, inert};
use crate::report::{Handoff, verdict};
use crate::store::{Activity, Store};
use crate::support::clock::Time;
use crate::support::text::tail;

struct Server(Mutex<App>);

#[derive(Deserialize, schemars::JsonSchema)]
struct Search {
    /// Any text: an error, a file name, a topic
    query: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Failure {
    /// The output of the failed command
    error: String,
    /// The command that failed
    command: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Timeline {
    /// How many of the latest steps, up to 100 (default 20)
    limit: Option<u32>,
}

#[tool_router]
impl Server {
    #[tool(
        description = "Search this project's memory of failures, fixes, tasks and notes",
        annotations(read_only_hint = true)
    )]
    fn search(&self, Parameters(Search { query }): Parameters<Search>) -> Result<String, String> {
        self.found(&query).map_err(described)
    }

    #[tool(description = "Find what fixed this error before in this project", annotations(read_only_hint = true))]
    fn fix_for_error(&self, Parameters(Failure { error, command }): Parameters<Failure>) -> Result<String, String> {
        let source = Source { client: "mcp", ..Source::new("", &self.app().cwd) };
        let outcome = Outcome::new(error.clone(), End::Exit(1));
        let event =
            Event { source, kind: EventKind::After(Action::Shell(command.unwrap_or("unknown".into())), outcome) };
        let advice = self.app().memory.explain(event).map_err(described)?.advice;
        let nearest = || self.found(tail(&error, 2000)).map_err(described);
        advice.map_or_else(
            || Ok(format!("No fix is known for this very error. The nearest records:\n{}", nearest()?)),
            Ok,
        )
    }

    #[tool(
        description = "This project's working commands, rules and notes, and where the latest work stands",
        annotations(read_only_hint = true)
    )]
    fn project_context(&self) -> Result<String, String> {
        self.answer(|app, store, project| {
            let packs = app.packs();
            let guard = app.guard(&packs);
            let mut briefing = Briefing::of(store, project, &guard, Time::now())?.text;
            let mut facts = Facts::for_agents(store, project, 2, &guard, Time::now())?.lines(guard.root);
            facts.retain(|line| !briefing.contains(line));
            if briefing.is_empty() && !facts.is_empty() {
                briefing = format!("{TAG} {CAVEAT}");
            }
            briefing.extend(facts.iter().map(|line| format!("\n  {line}")));
            Ok(format!("{briefing}\n\n{}", Handoff::of(store, project)?.text(Time::now())).trim().into())
        })
    }

    #[tool(description = "What agents did lately in this project, in order", annotations(read_only_hint = true))]
    fn timeline(&self, Parameters(Timeline { limit }): Parameters<Timeline>) -> Result<String, String> {
        self.answer(|_, store, project| {
            Ok(framed(
                store
                    .activity(Some(project), None, StepId::FIRST, limit.unwrap_or(20).min(100))?
                    .iter()
                    .map(activity_row),
            ))
        })
    }
}

impl Server {
    fn app(&self) -> MutexGuard<'_, App> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The store is opened for each call, so that an idle server holds nothing.
    fn answer(&self, work: impl FnOnce(&App, &Store, ProjectId) -> Result<String>) -> Result<String, String> {
        let app = self.app();
        app.read().and_then(|(store, project)| work(&app, &store, project)).map_err(described)
    }

    fn found(&self, query: &str) -> Result<String> {
        let app = self.app();
        Ok(framed(app.memory.search(query, Some(&app.cwd), 5)?.iter().map(ToString::to_string)))
    }
}

fn activity_row(Activity { at, client, thread, step, .. }: &Activity) -> String {
    let (client, thread, what) = (inert(client, 7), &thread.to_string()[..4], inert(&step.summary(), 160));
    let row = format!("{}  {client:<7} {thread}  {:<6}  {what}", at.to_seconds(), verdict(step));
    step.diagnostics.iter().take(1).fold(row, |row, cause| format!("{row}\n  {}", inert(&cause.text, 160)))
}

fn described(error: anyhow::Error) -> String {
    format!("{error:#}")
}

fn framed(blocks: impl Iterator<Item = String>) -> String {
    let blocks: Vec<String> = blocks.collect();
    if blocks.is_empty() { "Nothing is recorded.".into() } else { format!("{TAG} {CAVEAT}\n{}", blocks.join("\n")) }
}

#[tool_handler]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("onceburned", env!("CARGO_PKG_VERSION")))
            .with_instructions("Memory of this project's past failures and what fixed them. Ask it before debugging an error at length.")
    }
}

pub fn serve(app: App) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        Server(app.into()).serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(())
    })
}
