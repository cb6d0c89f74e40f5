use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::App;
use super::screen::{BAD, BOLD, DIM, OURS, PLAIN, Screen};
use crate::client::Client;
use crate::model::{AdviceId, Episode, Status, StepId, StepKind};
use crate::recall::render::{self, inert};
use crate::report::{Handoff, verdict};
use crate::store::{Activity, AdviceKind, AdviceResult, Told};
use crate::support::clock::Time;
use crate::support::key::Key;

/// As wide as the time and the verdict of a row.
const UNDER: &str = "                    ";

/// Show what the agents did in this project and what they were told, in order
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
        let (mut last, mut limit) = ((StepId::FIRST, AdviceId::default()), self.limit);
        let mut page = Page { screen: Screen::new(), speaker: None };
        loop {
            // Opened anew each time, so that no reader is left holding the log while it sleeps.
            let (store, project) = app.read()?;
            let (project, client) = ((!self.all).then_some(project), self.client.map(Client::name));
            let (steps, mut told) =
                (store.activity(project, client, last.0, limit)?, store.told(project, client, last.1, limit)?);
            last = (steps.last().map_or(last.0, |step| step.id), told.last().map_or(last.1, |told| told.id));
            if steps.len() as u32 == limit {
                told.retain(|told| steps.first().is_some_and(|first| told.at >= first.at));
            }
            let episodes = store.episodes(told.iter().filter_map(|told| told.episode))?;
            drop(store);
            if !app.json {
                page.print(&steps, &told, &episodes)?;
            } else if self.follow {
                with_advice(&steps, &told).iter().try_for_each(|step| writeln!(anstream::stdout(), "{step}"))?;
            } else {
                app.printed(&with_advice(&steps, &told))?;
            }
            if !self.follow {
                if steps.is_empty() && told.is_empty() && !app.json {
                    say!("No activity is recorded here. Steps are kept for 30 days.");
                }
                return Ok(());
            }
            limit = u32::MAX;
            std::thread::sleep(Duration::from_millis(300));
        }
    }
}

/// Each piece of advice goes with the step that it answered, or else with that agent's next, or else with its last.
fn with_advice(steps: &[Activity], told: &[Told]) -> Vec<Value> {
    let mut rows: Vec<Value> = steps.iter().map(|step| json!(step)).collect();
    for told in told {
        let own = |step: &Activity| step.thread == told.thread;
        let at = steps.iter().position(|step| own(step) && step.at >= told.at).or(steps.iter().rposition(own));
        if let Some(Value::Object(row)) = at.map(|at| &mut rows[at])
            && let Value::Array(all) = row.entry("told").or_insert(json!([]))
        {
            all.push(json!(told));
        }
    }
    rows
}

struct Page {
    screen: Screen,
    /// The heading above the last row: its day and its agent.
    speaker: Option<String>,
}

impl Page {
    fn print(&mut self, steps: &[Activity], told: &[Told], episodes: &[Episode]) -> Result<()> {
        let mut told = told.iter().peekable();
        for Activity { at, client, thread, step, .. } in steps {
            while let Some(told) = told.next_if(|told| told.at < *at) {
                self.advice(told, episodes)?;
            }
            let (time, verdict) = (self.time(*at, client, *thread)?, verdict(step));
            let style = match step.kind {
                StepKind::Prompt => BOLD,
                _ if step.status == Status::Failed => BAD,
                _ => DIM,
            };
            self.screen.row(
                &format!("{time}{style}{verdict:<7}{style:#} "),
                PLAIN,
                &inert(&step.summary(), 240),
                "",
            )?;
            if let Some(cause) = step.diagnostics.first() {
                self.screen.row(UNDER, BAD, &inert(&cause.text, 240), "")?;
            }
        }
        told.try_for_each(|told| self.advice(told, episodes))
    }

    fn advice(&mut self, told: &Told, episodes: &[Episode]) -> Result<()> {
        let (word, without_record) = match told.kind {
            AdviceKind::Briefing => ("briefed", "`onceburned explain` prints the briefing"),
            AdviceKind::Refusal => ("refused", ""),
            AdviceKind::Correction => ("mended", ""),
            AdviceKind::Guard => ("guard", "see `onceburned guard audit`"),
            AdviceKind::Warning | AdviceKind::Watchdog => ("warned", "it was going in circles"),
            _ => ("told", ""),
        };
        let text = match (told.episode, episodes.iter().find(|episode| Some(episode.id) == told.episode)) {
            (Some(id), _) if told.kind == AdviceKind::Watchdog => format!("#{id} {without_record}"),
            (_, Some(episode)) => format!("#{} {}", episode.id, render::gist(episode)),
            (Some(id), None) => format!("#{id}, which is no longer kept"),
            (None, None) => without_record.into(),
        };
        let result = match told.result {
            Some(AdviceResult::Helped) => "followed; it helped",
            Some(AdviceResult::Misled) => "followed in vain",
            Some(AdviceResult::Avoided) => "headed off",
            None => "",
        };
        let time = self.time(told.at, &told.client, told.thread)?;
        self.screen.row(&format!("{time}{OURS}{word:<7}{OURS:#} "), OURS, &text, result)
    }

    /// The start of a row. On a screen, the day and the agent are a heading, printed whenever they change.
    fn time(&mut self, at: Time, client: &str, thread: Key) -> Result<String> {
        let stamp = at.to_seconds();
        let (day, time) = stamp.split_once(' ').unwrap_or_default();
        let agent = format!("{:<7} {}", inert(client, 12), &thread.to_string()[..4]);
        if self.screen.is_a_pipe() {
            return Ok(format!("{stamp}  {agent}  "));
        }
        let speaker = format!("{day} UTC  {agent}");
        if self.speaker.as_ref() != Some(&speaker) {
            self.screen.text(BOLD, self.speaker.insert(speaker))?;
        }
        Ok(format!("  {DIM}{time}{DIM:#}  "))
    }
}

pub fn handoff(app: &App) -> Result<()> {
    let (store, project) = app.read()?;
    let handoff = Handoff::of(&store, project)?;
    if !app.printed(&handoff)? {
        let screen = Screen::new();
        handoff.text(app.now).lines().try_for_each(|line| screen.wrapped("", "    ", PLAIN, line))?;
    }
    Ok(())
}
