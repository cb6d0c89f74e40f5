use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::App;
use crate::client::Client;
use crate::model::StepId;
use crate::report::{Handoff, activity_row};

/// Show what the agents did in this project, in order (UTC)
#[derive(Args)]
pub struct Timeline {
    /// Only this client
    #[arg(long, value_name = "NAME")]
    client: Option<Client>,
    /// Every project
    #[arg(long)]
    all: bool,
    /// Keep printing as they work; with --json, a line each
    #[arg(long, short)]
    follow: bool,
    /// How many of the latest steps to show
    #[arg(long, default_value_t = 50)]
    limit: u32,
}

impl Timeline {
    pub fn run(self, app: &App) -> Result<()> {
        let (mut last, mut limit) = (StepId::FIRST, self.limit);
        loop {
            // Opened anew each time, so that no reader is left holding the log while it sleeps.
            let (store, project) = app.read()?;
            let steps = store.activity((!self.all).then_some(project), self.client.map(Client::name), last, limit)?;
            drop(store);
            if !self.follow && app.printed(&steps)? {
                return Ok(());
            }
            for step in &steps {
                say!("{}", if app.json { serde_json::to_string(step)? } else { activity_row(step) });
            }
            if !self.follow {
                if steps.is_empty() {
                    say!("No activity is recorded here. Steps are kept for 30 days.");
                }
                return Ok(());
            }
            (last, limit) = (steps.last().map_or(last, |step| step.id), u32::MAX);
            std::thread::sleep(Duration::from_millis(300));
        }
    }
}

pub fn handoff(app: &App) -> Result<()> {
    let (store, project) = app.read()?;
    let handoff = Handoff::of(&store, project)?;
    if !app.printed(&handoff)? {
        say!("{}", handoff.text(app.now));
    }
    Ok(())
}
