use std::io::IsTerminal;
use std::path::Path;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::{App, BOLD, read_input};
use crate::client::{Client, parse_json};
use crate::model::{Episode, Standing};
use crate::recall::render::inert;
use crate::report::stats::{Learning, WEEKS};
use crate::report::{episode_block, episode_json};
use crate::support::clock::{Time, WEEK};
use crate::support::project::Project;
use crate::support::text::counted;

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

        say!(
            "{BOLD}{:<26}{:>9}{:>12}{BOLD:#}",
            format!("Impact in {}", if self.all { "all projects".into() } else { inert(&app.project.name(), 15) }),
            "total",
            "this week"
        );
        for (label, total, week) in [
            ("errors avoided", total.errors_avoided.into(), week.errors_avoided.into()),
            ("fixes reused", total.fixes_reused.into(), week.fixes_reused.into()),
            ("commands corrected", total.corrections.into(), week.corrections.into()),
            ("sessions with memory", total.sessions_with_memory.into(), week.sessions_with_memory.into()),
            ("advice shown at failures", total.shown.into(), week.shown.into()),
            ("  followed", total.followed.into(), week.followed.into()),
            ("  followed in vain", total.misled.into(), week.misled.into()),
            ("characters injected", total.characters, week.characters),
        ] {
            say!("  {label:<24}{total:>9}{week:>12}");
        }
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
            say!(
                "\n{BOLD}Most reused fix{BOLD:#} (helped {})\n{}",
                counted(episode.feedback.helped, "time"),
                episode_block(episode, app.now)
            );
        }
        if !unsolved.is_empty() {
            say!("\n{BOLD}Recurring and unsolved{BOLD:#}");
        }
        for episode in unsolved {
            say!(
                "{:>6}  {} times  {}",
                format!("#{}", episode.id),
                episode.occurrences,
                inert(episode.headline(), 100)
            );
        }
        Ok(())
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
        store.impact(Some(project), app.now.minus(WEEK))?.fixes_reused,
    );
    if !app.printed(&json!({"fixes": fixes, "rules": rules, "reused_this_week": reused}))? {
        say!("onceburned: {fixes} fixed · {} · {reused} reused this week", counted(rules, "rule"));
    }
    Ok(())
}
