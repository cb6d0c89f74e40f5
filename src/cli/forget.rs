use anyhow::{Result, bail, ensure};
use clap::{ArgGroup, Args};
use serde_json::json;

use super::show::{episode, parse_id};
use super::{App, confirm};
use crate::clock::Time;
use crate::episode::{Id, add_new};
use crate::hook::Selection;
use crate::report::episode_row;
use crate::store::Store;
use crate::text::{counted, one_line};

/// Erase records for good: neither `learn` nor `import` brings them back
#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true).multiple(true)))]
pub struct Forget {
    /// Records by number
    #[arg(value_name = "ID", value_parser = parse_id, group = "what", conflicts_with_all = ["all", "project", "before", "matching"])]
    ids: Vec<Id>,
    /// Everything, in every project
    #[arg(long, group = "what", conflicts_with_all = ["project", "before", "matching"])]
    all: bool,
    /// Everything in this project; with --before or --matching, only in this project
    #[arg(long, group = "what")]
    project: bool,
    /// What was last seen before this date (2027-01-31, UTC)
    #[arg(long, value_name = "DATE", group = "what")]
    before: Option<Time>,
    /// What holds this text, in upper or lower case
    #[arg(long, value_name = "TEXT", group = "what", allow_hyphen_values = true)]
    matching: Option<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Only list what would be erased
    #[arg(long)]
    dry_run: bool,
}

impl Forget {
    pub fn run(self, app: &App) -> Result<()> {
        ensure!(
            self.matching.as_ref().is_none_or(|text| !one_line(text).is_empty()),
            "--matching needs some text; --all erases everything"
        );
        let store = if self.dry_run { app.read()?.0 } else { app.write()? };
        let project = self.project.then(|| store.find_project(&app.project)).transpose()?;
        if !self.dry_run && store.is_erasing()? {
            app.pipeline.finish_erasing(&store)?;
            if !self.ids.is_empty() && store.episodes(self.ids.iter().copied())?.is_empty() {
                return report(app, &self.ids, 0, false);
            }
        }
        let selection = Selection { ids: &self.ids, project, before: self.before, matching: self.matching.as_deref() };
        let mut ids = if self.ids.is_empty() { app.pipeline.select(&store, &selection)? } else { Vec::new() };
        for &id in &self.ids {
            add_new(&mut ids, &[episode(&store, id)?.id], usize::MAX);
        }
        if !app.json {
            for episode in store.episodes(ids.iter().take(20).copied())? {
                say!("{}", episode_row(&episode, app.now));
            }
            for file in Store::set_aside(&app.home().data) {
                say!("{} was set aside by a repair, and goes too if it may hold the same.", file.display());
            }
        }
        let records = counted(ids.len(), "record");
        let mut steps = 0;
        if !self.dry_run {
            if self.ids.is_empty() && !self.yes {
                match confirm(&format!("Erase {records}, and the activity behind them, for good?"))? {
                    Some(true) => {}
                    Some(false) => bail!("nothing was erased"),
                    None => bail!("this would erase {records}; add --yes to do so without a terminal"),
                }
            }
            steps = app.pipeline.erase(&store, &selection, &ids, app.now)?;
        }
        report(app, &ids, steps, self.dry_run)
    }
}

fn report(app: &App, ids: &[Id], steps: u32, dry_run: bool) -> Result<()> {
    if !app.printed(&json!({"forgotten": ids, "count": ids.len(), "steps": steps, "dry_run": dry_run}))? {
        let steps = if steps > 0 { format!(" and {}", counted(steps, "step")) } else { String::new() };
        say!("{} {}{steps}.", if dry_run { "Would erase" } else { "Erased" }, counted(ids.len(), "record"));
    }
    Ok(())
}
