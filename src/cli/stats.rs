use std::io::IsTerminal;
use std::path::Path;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::screen::{BOLD, DIM, Screen};
use super::{App, read_input};
use crate::client::{Client, parse_json};
use crate::model::{Episode, Standing};
use crate::report::episode_json;
use crate::report::stats::{Learning, WEEKS};
use crate::store::Impact;
use crate::support::clock::{Time, WEEK};
use crate::support::project::Project;
use crate::support::text::counted;

const CHARS_A_TOKEN: i64 = 4;

/// Show what the memory has done for you. docs/commands.md defines each figure
#[derive(Args)]
pub struct Stats {
    /// Every project
    #[arg(long)]
    all: bool,
}

impl Stats {
    pub fn run(self, app: &App) -> Result<()> {
        let (store, project) = app.read()?;
        let (scope, projects) = if self.all { (None, store.project_ids()?) } else { (Some(project), vec![project]) };
        let (total, week) = (store.impact(scope, Time(0))?, store.impact(scope, app.now.minus(WEEK))?);
        let learning = Learning::of(&store, &projects, app.now)?;
        let most_reused = store.episodes(store.most_reused(scope)?)?.pop();
        let mut unsolved: Vec<Episode> = projects
            .iter()
            .map(|&project| store.ranked(project, Standing::Unsolved, 5))
            .collect::<Result<Vec<_>>>()?
            .concat();
        unsolved.sort_by_key(|episode| std::cmp::Reverse(episode.occurrences));
        unsolved.truncate(5);
        let recurring: Vec<Value> = unsolved.iter().map(episode_json).collect();
        let reused = most_reused.as_ref().map(episode_json);
        if app.printed(&json!({"impact": total, "impact_this_week": week, "learning": learning, "most_reused": reused, "recurring_unsolved": recurring}))? {
            return Ok(());
        }

        let screen = Screen::new();
        let place = if self.all { "all projects".into() } else { app.folder(&app.project.root.to_string_lossy()) };
        screen.text(BOLD, &format!("Impact in {place}"))?;
        let row = |label: &str, figure: fn(&Impact) -> String| {
            say!("  {label:<30}{:>11}{:>12}", figure(&total), figure(&week));
            Ok::<_, anyhow::Error>(())
        };
        say!("\n{BOLD}{:<32}{BOLD:#}{DIM}{:>11}{:>12}{DIM:#}", "Repeated failures", "total", "this week");
        row("met", |impact| impact.repeats_met.to_string())?;
        row("answered", |impact| impact.repeats_answered.to_string())?;
        row("  followed, and it helped", |impact| impact.fixes_reused.to_string())?;
        row("  followed in vain", |impact| impact.misled.to_string())?;
        row("headed off", |impact| impact.errors_avoided.to_string())?;
        row("commands corrected", |impact| impact.corrections.to_string())?;
        if total.repeats_in_transcripts > 0 {
            let past = total.repeats_in_transcripts;
            screen.wrapped(
                "  ",
                "  ",
                DIM,
                &format!("Your transcripts show {past} more, which no hook was there to answer."),
            )?;
        }
        say!("\n{BOLD}What those answered or headed off cost when first met{BOLD:#}");
        row("steps", |impact| impact.steps_at_first.to_string())?;
        row("time", |impact| duration(impact.millis_at_first))?;
        say!("\n{BOLD}What the memory cost{BOLD:#}");
        row("tokens injected, about", |impact| (impact.characters / CHARS_A_TOKEN).to_string())?;
        row("sessions that were told any", |impact| impact.sessions_with_memory.to_string())?;
        say!("\n{BOLD}Learning{BOLD:#}");
        say!(
            "  episodes         {} ({} resolved, {} unsolved, {})",
            learning.episodes,
            learning.resolved,
            learning.unsolved,
            counted(learning.tasks, "task")
        );
        say!(
            "  success rate     {}",
            learning.success_rate.map_or("no failures yet".into(), |rate| format!("{:.0}%", rate * 100.0))
        );
        say!("  rules            {}", learning.rules);
        say!("  episodes a week  {}  {} this week", learning.chart(), learning.episodes_a_week[WEEKS - 1]);
        if let Some(episode) = &most_reused {
            say!("\n{BOLD}Most reused fix{BOLD:#} (helped {})", counted(episode.feedback.helped, "time"));
            screen.record(episode, app)?;
        }
        if !unsolved.is_empty() {
            say!("\n{BOLD}Recurring and unsolved{BOLD:#}");
        }
        unsolved.iter().try_for_each(|episode| screen.record(episode, app))
    }
}

fn duration(millis: i64) -> String {
    match millis / 1000 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds => format!("{:.1} h", seconds as f32 / 3600.0),
    }
}

/// The client's payload, if one is piped in, names the folder.
pub fn statusline(app: &App) -> Result<()> {
    let payload = if std::io::stdin().is_terminal() { None } else { parse_json(&read_input(Path::new("-"))?).ok() };
    let folder = payload.and_then(|payload| Client::status_folder(&payload)).unwrap_or(app.cwd.clone());
    let (store, _) = app.read()?;
    let project = store.find_project(&Project::of(&folder, None, &app.home().user))?;
    let (fixes, rules, reused) = (
        store.count(project, Standing::Resolved)?,
        store.count_rules(project)?,
        store.count_reused(project, app.now.minus(WEEK))?,
    );
    if !app.printed(&json!({"fixes": fixes, "rules": rules, "reused_this_week": reused}))? {
        say!("onceburned: {fixes} fixed · {} · {reused} reused this week", counted(rules, "rule"));
    }
    Ok(())
}
