use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Value, json};

use super::screen::{BOLD, DIM, INDENT, PLAIN, Screen, WARY};
use super::{App, text_argument};
use crate::guard::Guard;
use crate::model::{Episode, EpisodeId, EpisodeKind, ProjectId};
use crate::recall::briefing::Briefing;
use crate::recall::facts::Facts;
use crate::recall::render::inert;
use crate::report::listing::Listing;
use crate::report::{episode_json, evidence};
use crate::store::{Lookup, ProjectRow, Store};
use crate::support::text::{counted, same_file};

/// Without --limit: in JSON, and on a screen for each group.
const LISTED: u32 = 30;
const ON_SCREEN: u32 = 6;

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
    /// The most records to list in each group; `export` has them all
    #[arg(long)]
    limit: Option<u32>,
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
        let screen = Screen::new();
        if let Some(file) = &self.file {
            let file = app.project.relative(&app.cwd, file);
            let mut episodes = store.find(project, Lookup::File(&file), 200)?;
            episodes.retain(|episode| episode.touched_files().any(|touched| same_file(touched, &file)));
            episodes.truncate(self.limit.unwrap_or(LISTED) as usize);
            if !app.printed(&episodes.iter().map(episode_json).collect::<Vec<_>>())? {
                episodes.iter().try_for_each(|episode| screen.whole_record(episode, app))?;
                if episodes.is_empty() {
                    say!("Nothing is known about {}.", inert(&file, 200));
                }
            }
            return Ok(());
        }
        let (mut rules, mut facts, mut episodes) = (Vec::new(), Vec::new(), Vec::new());
        let (mut is_empty, packs) = (true, app.packs());
        let (guard, limit) = (app.guard(&packs), self.limit.unwrap_or(if app.json { LISTED } else { ON_SCREEN }));
        for project in if self.all { store.project_ids()? } else { vec![project] } {
            let listing = Listing::of(&store, project, &guard, limit, app.now)?;
            let has_notes = !listing.notes.is_empty();
            let has_records = listing.rules.total + listing.lessons.total + listing.unsolved.total + listing.tasks > 0;
            let briefed = if has_notes { Briefing::of(&store, project, &guard, app.now)?.notes } else { Vec::new() };
            let named = |mut value: Value| {
                (value["project"], value["root"]) = (json!(listing.project.name), json!(listing.project.root));
                if value["kind"] == "note" {
                    value["in_briefing"] = briefed.iter().any(|id| json!(id) == value["id"]).into();
                }
                value
            };
            rules.extend(listing.rules.episodes.iter().map(episode_json).map(named));
            facts.extend(listing.facts.iter().map(|fact| named(json!(fact))));
            episodes.extend(listing.latest.iter().map(episode_json).map(named));
            if !app.json && (has_notes || has_records || !listing.facts.is_empty()) {
                if !std::mem::take(&mut is_empty) {
                    say!("");
                }
                screen.text(BOLD, &title(&listing.project, app))?;
                print_listing(&listing, &briefed, app, &guard, &screen)?;
            }
        }
        if app.printed(&json!({"rules": rules, "facts": facts, "episodes": episodes}))? {
            return Ok(());
        }
        if is_empty {
            let elsewhere = if self.all { "" } else { " in this project (--all shows the others)" };
            let next = "`onceburned init` installs the hooks, and `onceburned learn` reads past transcripts.";
            return screen.text(PLAIN, &format!("Nothing is remembered yet{elsewhere}. {next}"));
        }
        say!("");
        screen.text(DIM, "`show ID` has the evidence, `amend ID` corrects it, and --limit lists more.")
    }
}

/// Two projects may have one name.
fn title(project: &ProjectRow, app: &App) -> String {
    let place = project.root.as_ref().or(project.remote.as_ref()).map(|place| format!(" ({})", app.folder(place)));
    inert(&project.name, 100) + &place.unwrap_or_default()
}

/// `briefed` are the notes that fit into the briefing.
fn print_listing(listing: &Listing, briefed: &[EpisodeId], app: &App, guard: &Guard, screen: &Screen) -> Result<()> {
    if !listing.notes.is_empty() {
        say!("\n{BOLD}Notes{BOLD:#}");
    }
    for note in &listing.notes {
        screen.record(note, app)?;
        if note.trigger.is_none() && !briefed.contains(&note.id) {
            screen.row(INDENT, WARY, "does not fit into the briefing", "")?;
        }
    }
    for (name, group) in [("Rules", &listing.rules), ("Lessons", &listing.lessons), ("Unsolved", &listing.unsolved)] {
        let listed = group.episodes.len() as u32;
        if listed > 0 {
            let part = if listed < group.total { format!(" {listed} of {}", group.total) } else { String::new() };
            say!("\n{BOLD}{name}{BOLD:#}{DIM}{part}{DIM:#}");
        }
        group.episodes.iter().try_for_each(|episode| screen.record(episode, app))?;
    }
    let root = listing.project.root.as_deref().unwrap_or_default();
    let mut facts = Facts::of(listing.facts.clone(), guard, app.now).lines(root.as_ref());
    facts.extend(
        (listing.tasks > 0).then(|| format!("{}, which `search` finds", counted(listing.tasks, "finished task"))),
    );
    if !facts.is_empty() {
        say!("\n{BOLD}Facts{BOLD:#}");
    }
    facts.iter().try_for_each(|fact| screen.wrapped("  ", "    ", PLAIN, fact))
}

fn whole(app: &App, store: &Store, episode: &Episode) -> Result<()> {
    if app.printed(&episode_json(episode))? {
        return Ok(());
    }
    let (screen, project) = (Screen::new(), title(&store.project(episode.project)?, app));
    screen.text(BOLD, &format!("#{} {} in {project}", episode.id, episode.standing().name()))?;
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
    lines.iter().try_for_each(|line| screen.wrapped("  ", "    ", PLAIN, line))
}

impl Search {
    pub fn run(self, app: &App) -> Result<()> {
        // Outside any known project, there is no narrower place to look.
        let is_repository = app.project.remote.is_some() || app.project.root.join(".git").exists();
        let everywhere = self.all || !is_repository && app.read()?.1 == ProjectId::UNKNOWN;
        let query = text_argument(&[vec![self.query], self.more].concat())?;
        let found = app.memory.search(&query, (!everywhere).then_some(&app.cwd), self.limit.into())?;
        if app.printed(&found)? {
            return Ok(());
        }
        let (screen, (store, _)) = (Screen::new(), app.read()?);
        for record in &found {
            screen.whole_record(&record.episode, app)?;
            let mut why = match record.matched.as_deref().unwrap_or_default() {
                [] => "matched by meaning".into(),
                words => format!("matched {}", inert(&words.join(", "), 200)),
            };
            if everywhere {
                why = format!("in {}, {why}", title(&store.project(record.episode.project)?, app));
            }
            screen.row(INDENT, DIM, &why, "")?;
        }
        if found.is_empty() {
            say!("Nothing matches{}.", if everywhere { "" } else { " in this project; --all searches the others" });
        }
        Ok(())
    }
}
