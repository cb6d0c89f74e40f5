use std::io::{self, BufWriter, Write};

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use serde_json::json;

use super::{App, BOLD, confirm};
use crate::episode::Id;
use crate::home::replace_file;
use crate::recall::briefing::{note_line, ranked, rule_line};
use crate::recall::facts::Facts;
use crate::recall::render::inert;
use crate::report::evidence;
use crate::share::{Item, Publication, Record, own_file};
use crate::store::Store;
use crate::text::counted;

/// Write this project's memory to standard output, or share it through git
#[derive(Args)]
pub struct Export {
    /// Every project
    #[arg(long)]
    all: bool,
    #[arg(long, default_value = "jsonl")]
    format: Format,
    /// Write confirmed lessons and shared notes to .onceburned/ in the repository
    #[arg(long, conflicts_with_all = ["all", "format"])]
    share: bool,
    /// With --share, do not ask in a terminal
    #[arg(long, short, requires = "share")]
    yes: bool,
    /// With --share, only show what would be written
    #[arg(long, requires = "share")]
    dry_run: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Every record, for `import`
    Jsonl,
    /// Rules, facts and notes, for AGENTS.md
    Markdown,
}

impl Export {
    pub fn run(self, app: &App) -> Result<()> {
        let (store, project) = app.read()?;
        if self.share {
            return self.share(app, &store, project);
        }
        let mut output = BufWriter::new(io::stdout().lock());
        for project in if self.all { store.project_ids()? } else { vec![project] } {
            match self.format {
                Format::Jsonl => lines(&store, project, &mut output)?,
                Format::Markdown => markdown(app, &store, project, &mut output)?,
            }
        }
        output.flush()?;
        store.ensure_all_was_read()
    }

    fn share(&self, app: &App, store: &Store, project: Id) -> Result<()> {
        let root = &app.project.root;
        ensure!(
            !app.home().user.starts_with(root) || root.join(".git").exists(),
            "{} is not a repository; run this in the project to share",
            root.display()
        );
        let file = own_file(store, &app.project)?;
        ensure!(
            !file.is_symlink() && !app.project.shared_folder().is_symlink(),
            "{} is behind a link, which could lead out of the repository",
            file.display()
        );
        let Publication { episodes, withheld } = Publication::of(store, project, &app.project, &app.home().user)?;
        if !app.json {
            for episode in &episodes {
                say!("{BOLD}#{}{BOLD:#}\n  {}\n", episode.id, evidence(episode).join("\n  "));
            }
            for id in &withheld {
                say!("#{id} is left out: it was learned in files or folders that are not part of this repository.");
            }
        }
        let shared: Vec<Record> = episodes.into_iter().map(Record::shared).collect();
        let records = counted(shared.len(), "record");
        if !self.dry_run && (!shared.is_empty() || file.exists()) {
            if !self.yes && !app.json && confirm(&format!("Write {records} to the repository?"))? == Some(false) {
                bail!("nothing was written");
            }
            let mut lines: Vec<String> = shared.iter().map(|record| format!("{}\n", json!(record))).collect();
            lines.sort();
            replace_file(&file, lines.concat())?;
        }
        let report = json!({"file": file, "records": shared.len(), "shared": shared, "withheld": withheld, "dry_run": self.dry_run});
        match app.printed(&report)? {
            true => {}
            false if shared.is_empty() => {
                say!("This project has no confirmed lessons or shared notes of yours to share.")
            }
            false if self.dry_run => say!("Would write {records} to {}.", file.display()),
            false => say!("Wrote {records} to {}. Read it, then commit it.", file.display()),
        }
        Ok(())
    }
}

fn lines(store: &Store, project: Id, output: &mut impl Write) -> Result<()> {
    let row = store.project(project)?;
    let mut write = |item| Ok(writeln!(output, "{}", serde_json::to_string(&Record::new(item, row.clone()))?)?);
    store.each_episode(Some(project), |episode| write(Item::Episode(episode.into())))?;
    store.facts(project, 1)?.into_iter().try_for_each(|fact| write(Item::Fact(fact)))
}

fn markdown(app: &App, store: &Store, project: Id, output: &mut impl Write) -> Result<()> {
    let (row, packs) = (store.project(project)?, app.packs());
    let (guard, notes) = (app.guard(&packs), store.latest(project, "note", 200)?);
    let mut lines: Vec<String> =
        notes.iter().rev().filter_map(|note| note_line(note, &guard, |text| inert(text, 1000))).collect();
    lines.extend(Facts::of(store.facts(project, 1)?, &guard, app.now).lines(row.root.unwrap_or_default().as_ref()));
    lines.extend(ranked(store, project, 100, app.now)?.iter().filter_map(|rule| rule_line(rule, &guard)));
    if !lines.is_empty() {
        writeln!(output, "## Lessons from {}\n", escaped(&inert(&row.name, 100)))?;
        lines.iter().try_for_each(|line| writeln!(output, "- {}", escaped(line)))?;
        writeln!(output)?;
    }
    Ok(())
}

/// Outside code spans, nothing may become a link, an image, HTML or an `@` import.
fn escaped(line: &str) -> String {
    let parts: Vec<&str> = line.split('`').collect();
    let is_code = |at: usize| {
        at % 2 == 1
            && parts.len() % 2 == 1
            && !parts[at].is_empty()
            && parts.iter().skip(1).rev().skip(1).all(|part| !part.is_empty())
    };
    let escape = |c: char| if "\\*_[]<>#|~&!@".contains(c) { format!("\\{c}") } else { c.to_string() };
    let mut text = String::new();
    for (at, part) in parts.iter().enumerate() {
        let borders_code = at > 0 && (is_code(at) || is_code(at - 1));
        text += if at == 0 {
            ""
        } else if borders_code {
            "`"
        } else {
            "\\`"
        };
        text += &if is_code(at) { (*part).to_owned() } else { part.chars().map(escape).collect() };
    }
    text
}
