use std::io::{self, BufWriter, Write};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use serde_json::json;

use super::App;
use crate::episode::Id;
use crate::home::replace_file;
use crate::recall::briefing::{checks_line, layout_line, rules};
use crate::recall::render::inert;
use crate::share::{Item, Record, own_file};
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
            return share(app, &store, project);
        }
        let mut output = BufWriter::new(io::stdout().lock());
        for project in if self.all { store.project_ids()? } else { vec![project] } {
            match self.format {
                Format::Jsonl => lines(&store, project, &mut output)?,
                Format::Markdown => markdown(app, &store, project, &mut output)?,
            }
        }
        Ok(output.flush()?)
    }
}

fn lines(store: &Store, project: Id, output: &mut impl Write) -> Result<()> {
    let row = store.project(project)?;
    let mut write = |item| Ok(writeln!(output, "{}", serde_json::to_string(&Record::new(item, row.clone()))?)?);
    store.each_episode(Some(project), |episode| write(Item::Episode(episode.into())))?;
    store.facts(project, 1)?.into_iter().try_for_each(|fact| write(Item::Fact(fact)))
}

fn markdown(app: &App, store: &Store, project: Id, output: &mut impl Write) -> Result<()> {
    let (row, facts) = (store.project(project)?, store.facts(project, 1)?);
    let mut lines: Vec<String> =
        store.latest(project, "note", 200)?.iter().rev().map(|note| inert(&note.title, 1000)).collect();
    lines.extend(checks_line(&facts).into_iter().chain(layout_line(&facts, row.root.unwrap_or_default().as_ref())));
    lines.extend(rules(store, project, 100, app.now)?.into_iter().map(|(line, _)| line));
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

fn share(app: &App, store: &Store, project: Id) -> Result<()> {
    let mut lines = Vec::new();
    store.each_episode(Some(project), |episode| {
        Record::shared(episode).map(|line| lines.extend(line.map(|line| line + "\n")))
    })?;
    lines.sort();
    let file = own_file(store, &app.project)?;
    ensure!(
        !file.is_symlink() && !app.project.shared_folder().is_symlink(),
        "{} is behind a link, which could lead out of the repository",
        file.display()
    );
    if !lines.is_empty() || file.exists() {
        replace_file(&file, lines.concat())?;
    }
    match app.printed(&json!({"file": file, "records": lines.len()}))? {
        true => {}
        false if lines.is_empty() => say!("This project has no confirmed lessons or shared notes of yours yet."),
        false => say!("Wrote {} to {}. Read it, then commit it.", counted(lines.len(), "record"), file.display()),
    }
    Ok(())
}
