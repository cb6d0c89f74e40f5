//! Read-only tools over the Model Context Protocol.

use std::sync::Arc;

use anyhow::Result;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{Implementation, ServerCapabilities, ServerConfig};
use rmcp::{ServerHandler, ServiceExt, schemars, tool, tool_handler, tool_router};
use serde::Deserialize;

use super::App;
use super::explain::explain;
use crate::clock::Time;
use crate::episode::Id;
use crate::event::{Action, End, Event, Kind, Outcome, Source};
use crate::recall::briefing::Briefing;
use crate::recall::render::{CAVEAT, TAG};
use crate::report::{Handoff, activity_row, episode_block};
use crate::store::Store;

struct Server(Arc<App>);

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
        self.answer(|store, project| self.found(store, project, &query))
    }

    #[tool(description = "Find what fixed this error before in this project", annotations(read_only_hint = true))]
    fn fix_for_error(&self, Parameters(Failure { error, command }): Parameters<Failure>) -> Result<String, String> {
        self.answer(|store, project| {
            let source = Source { client: "mcp", at: Time::now(), cwd: self.0.cwd.clone(), ..Source::default() };
            let outcome = Outcome { output: error.clone(), end: End::Exit(1), millis: None };
            let event =
                Event { source, kind: Kind::After(Action::Shell(command.unwrap_or("unknown".into())), outcome) };
            match store.rehearse(|| explain(&self.0, store, event))?.advice {
                Some(advice) => Ok(advice),
                None => Ok(format!(
                    "No fix is known for this very error. The nearest records:\n{}",
                    self.found(store, project, crate::text::tail(&error, 2000))?
                )),
            }
        })
    }

    #[tool(
        description = "This project's working commands, rules and notes, and where the latest work stands",
        annotations(read_only_hint = true)
    )]
    fn project_context(&self) -> Result<String, String> {
        self.answer(|store, project| {
            let briefing = Briefing::of(store, project, &self.0.guard(&self.0.packs()), Time::now())?.text;
            Ok(format!("{briefing}\n\n{}", Handoff::of(store, project)?.text(Time::now())).trim().into())
        })
    }

    #[tool(description = "What agents did lately in this project, in order", annotations(read_only_hint = true))]
    fn timeline(&self, Parameters(Timeline { limit }): Parameters<Timeline>) -> Result<String, String> {
        self.answer(|store, project| {
            Ok(framed(store.activity(Some(project), None, 0, limit.unwrap_or(20).min(100))?.iter().map(activity_row)))
        })
    }
}

impl Server {
    /// The store is opened for each call, so that an idle server holds nothing.
    fn answer(&self, work: impl FnOnce(&Store, Id) -> Result<String>) -> Result<String, String> {
        self.0.read().and_then(|(store, project)| work(&store, project)).map_err(|error| format!("{error:#}"))
    }

    fn found(&self, store: &Store, project: Id, query: &str) -> Result<String> {
        Ok(framed(
            self.0.search(store, &[project], query, 5)?.iter().map(|episode| episode_block(episode, Time::now())),
        ))
    }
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
