use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Value, json};

use super::{App, BOLD, text_argument};
use crate::guard::Guard;
use crate::model::{Episode, EpisodeId, EpisodeKind, ProjectId};
use crate::recall::facts::Facts;
use crate::recall::render::{self, inert};
use crate::report::listing::Listing;
use crate::report::{episode_block, episode_json, episode_row, evidence};
use crate::store::{Lookup, Store};
use crate::support::text::{counted, same_file};

const LISTED: u32 = 30;

/// List what is remembered in this project, or show one record with its evidence
#[derive(Args)]
pub struct Show {
    /// A record's number, as in `#12`
    #[arg(value_parser = parse_id, conflicts_with_all = ["all", "file"])]
    id: Option<EpisodeId>,
    /// Every project
    #[arg(long)]
    all: bool,
    /// What is known about this file
    #[arg(long, value_name = "PATH", conflicts_with = "all")]
    file: Option<String>,
    /// The most episodes to list for a project; `export` has them all
    #[arg(long, default_value_t = LISTED)]
    limit: u32,
}

/// Search the memory. Any text is a valid query
#[derive(Args)]
pub struct Search {
    /// `-` is standard input
    #[arg(allow_hyphen_values = true)]
    query: String,
    #[arg(hide = true)]
    more: Vec<String>,
    /// Every project
    #[arg(long)]
    all: bool,
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
}

pub fn parse_id(text: &str) -> Result<EpisodeId> {
    text.trim_start_matches('#').parse().ok().map(EpisodeId).context("an id is a number, as `onceburned show` lists it")
}

impl Show {
    pub fn run(self, app: &App) -> Result<()> {
        let (store, project) = app.read()?;
        if let Some(id) = self.id {
            return whole(app, &store, &store.named_episode(id)?);
        }
        if let Some(file) = &self.file {
            let file = app.project.relative(&app.cwd, file);
            let mut episodes = store.find(project, Lookup::File(&file), 200)?;
            episodes.retain(|episode| episode.touched_files().any(|touched| same_file(touched, &file)));
            episodes.truncate(self.limit as usize);
            return blocks(app, &episodes, &format!("Nothing is known about {}.", inert(&file, 200)));
        }
        let (mut rules, mut facts, mut episodes) = (Vec::new(), Vec::new(), Vec::new());
        let (mut is_empty, packs) = (true, app.packs());
        let guard = app.guard(&packs);
        for project in if self.all { store.project_ids()? } else { vec![project] } {
            let listing = Listing::of(&store, project, &guard, self.limit)?;
            let named = |mut value: Value| {
                value["project"] = json!(listing.name);
                value
            };
            rules.extend(listing.rules.iter().map(episode_json).map(named));
            facts.extend(listing.facts.iter().map(|fact| named(json!(fact))));
            episodes.extend(listing.episodes.iter().map(episode_json).map(named));
            if !app.json && (listing.total > 0 || !listing.facts.is_empty()) {
                say!("{}{BOLD}{}{BOLD:#}", if is_empty { "" } else { "\n" }, inert(&listing.name, 100));
                print_listing(&listing, app, &guard)?;
                is_empty = false;
            }
        }
        if !app.printed(&json!({"rules": rules, "facts": facts, "episodes": episodes}))? && is_empty {
            let elsewhere = if self.all { "" } else { " in this project (--all shows the others)" };
            say!(
                "Nothing is remembered yet{elsewhere}. `onceburned init` installs the hooks, and `onceburned learn` reads past transcripts."
            );
        }
        Ok(())
    }
}

fn print_listing(listing: &Listing, app: &App, guard: &Guard) -> Result<()> {
    if !listing.rules.is_empty() {
        say!("\nRules");
    }
    for rule in &listing.rules {
        say!(
            "{:>6}  {} ({}{})",
            format!("#{}", rule.id),
            inert(rule.headline(), 100),
            rule.confidence_label().unwrap_or_default(),
            render::origin(rule)
        );
        for line in rule.fix.iter().flat_map(|fix| render::fix_lines(fix, None)).take(4) {
            say!("          {line}");
        }
    }
    let facts = Facts::of(listing.facts.clone(), guard, app.now).lines(listing.root.as_ref());
    if !facts.is_empty() {
        say!("\nFacts\n  {}", facts.join("\n  "));
    }
    if listing.total > 0 {
        say!("\nEpisodes ({} of {}: id, outcome, age, importance)", listing.episodes.len(), listing.total);
    }
    for episode in &listing.episodes {
        say!("{}", episode_row(episode, app.now));
    }
    Ok(())
}

fn whole(app: &App, store: &Store, episode: &Episode) -> Result<()> {
    if app.printed(&episode_json(episode))? {
        return Ok(());
    }
    say!(
        "{BOLD}#{} {}{BOLD:#} in {}",
        episode.id,
        episode.standing().name(),
        inert(&store.project(episode.project)?.name, 100)
    );
    let mut lines = evidence(episode);
    if episode.kind == EpisodeKind::Failure {
        let feedback = episode.feedback;
        lines.push(format!(
            "cost: {}, {} s to fix",
            counted(episode.cost.failed_runs, "failed run"),
            episode.cost.millis_to_fix / 1000
        ));
        lines.push(format!(
            "advice: shown {}, followed {}, helped {}, misled {}",
            feedback.shown, feedback.followed, feedback.helped, feedback.misled
        ));
    }
    let (first, last) = (episode.first_seen.to_seconds(), episode.last_seen.to_seconds());
    lines.push(format!(
        "seen: {} in {}, from {first} to {last} UTC",
        counted(episode.occurrences, "time"),
        counted(episode.sessions.len(), "session")
    ));
    lines.push(format!("importance: {:.2}", episode.importance()));
    lines.extend(episode.confidence().map(|confidence| {
        format!("rule: {} ({confidence:.2})", episode.confidence_label().unwrap_or("too doubtful to show"))
    }));
    lines.extend(episode.origin.iter().map(|origin| format!("imported from: {}", inert(origin, 200))));
    for line in &lines {
        say!("  {line}");
    }
    Ok(())
}

fn blocks(app: &App, episodes: &[Episode], if_none: &str) -> Result<()> {
    if !app.printed(&episodes.iter().map(episode_json).collect::<Vec<_>>())? {
        let blocks: Vec<String> = episodes.iter().map(|episode| episode_block(episode, app.now)).collect();
        say!("{}", if blocks.is_empty() { if_none.into() } else { blocks.join("\n") });
    }
    Ok(())
}

impl Search {
    pub fn run(self, app: &App) -> Result<()> {
        // Outside any known project, there is no narrower place to look.
        let is_repository = app.project.remote.is_some() || app.project.root.join(".git").exists();
        let everywhere = self.all || !is_repository && app.read()?.1 == ProjectId::UNKNOWN;
        let query = text_argument(&[vec![self.query], self.more].concat())?;
        let found = app.memory.search(&query, (!everywhere).then_some(&app.cwd), self.limit.into())?;
        let found: Vec<Episode> = found.into_iter().map(|record| record.0).collect();
        blocks(
            app,
            &found,
            if everywhere { "Nothing matches." } else { "Nothing matches in this project; --all searches the others." },
        )
    }
}
