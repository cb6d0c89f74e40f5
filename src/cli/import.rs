use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;

use super::{App, open_input};
use crate::guard::{Ruling, project_packs};
use crate::share::{Imported, Record, news, shared_files};
use crate::store::{Owner, ProjectRow, Store, faults};
use crate::text::{counted, file_name, without_bom};

const MAX_LINE: u64 = 1 << 20;

/// Read an export, or accept the lessons and rule packs shared in this repository. Safe to repeat
#[derive(Args)]
pub struct Import {
    /// An export; `-` is standard input. By default, the files in .onceburned/
    file: Option<PathBuf>,
}

impl Import {
    pub fn run(self, app: &App) -> Result<()> {
        let files = self.file.clone().map_or_else(|| shared_files(&app.project), |file| vec![file]);
        let mut packs = if self.file.is_none() { project_packs(app.home(), &app.project) } else { Vec::new() };
        ensure!(
            !files.is_empty() || !packs.is_empty(),
            "{} holds no shared lessons or rule packs; name a file to import",
            app.project.shared_folder().display()
        );
        // All of it is read first, so that a damaged file changes nothing.
        let records =
            files.iter().map(|file| read(app, file)).collect::<Result<Vec<_>>>().context("nothing was imported")?;

        let (store, rules) = (app.write()?, app.packs());
        let guard = app.guard(&rules);
        let mut imported = Imported::default();
        store.write(|| {
            for (file, records) in files.iter().zip(records) {
                let origin =
                    app.pipeline.scrubber(&app.project, &app.cwd).line(file_name(&file.to_string_lossy()), 100);
                for record in records {
                    // A repository's files speak only for that repository.
                    let owner = owner(app, &store, record.project.as_ref().filter(|_| self.file.is_some()))?;
                    imported.add(&store, owner, record.item, &origin, &guard)?;
                }
            }
            Ok(())
        })?;
        app.pipeline.complete_indexes(&store)?;
        if let Some(news) = news(&store, &app.project)?.filter(|_| self.file.is_none()) {
            faults::is_news(&app.home().data, &news)?;
        }
        packs.retain(|pack| !pack.is_accepted());
        packs.iter().try_for_each(|pack| pack.accept())?;
        let accepted: Vec<Ruling> = packs.iter().flat_map(|pack| &pack.file.rules.guard).map(Ruling::from).collect();
        let mut report = json!(imported);
        report["accepted_rules"] = json!(accepted);
        if !app.printed(&report)? {
            let Imported { added, updated, unchanged, forgotten, harmful } = imported;
            if !files.is_empty() {
                say!(
                    "Imported {added} new, {updated} updated, {unchanged} already known; left out {forgotten} that you forgot."
                );
            }
            if harmful > 0 {
                say!("{} with a harmful command will not be told to agents.", counted(harmful, "record"));
            }
            if !accepted.is_empty() || files.is_empty() {
                say!("Accepted {} of this repository.", counted(accepted.len(), "new guard rule"));
            }
            for rule in &accepted {
                say!("  {}", super::guard::row(rule));
            }
        }
        Ok(())
    }
}

fn owner(app: &App, store: &Store, named: Option<&ProjectRow>) -> Result<Owner> {
    // A project without a remote may have moved.
    let is_here = |row: &ProjectRow| match (&row.remote, &row.root) {
        (Some(_), _) => row.remote == app.project.remote && store.find_project(&app.project).is_ok_and(|id| id != 0),
        (None, Some(root)) => {
            app.project.main == Path::new(root) || row.name == app.project.name() && !Path::new(root).exists()
        }
        (None, None) => true,
    };
    named.filter(|row| !is_here(row)).map_or_else(|| store.add_project(&app.project), |row| store.add_named(row))
}

fn read(app: &App, file: &Path) -> Result<Vec<Record>> {
    let (mut input, scrubber) = (open_input(file)?, app.pipeline.scrubber(&app.project, &app.cwd));
    let (mut records, mut line) = (Vec::new(), String::new());
    for number in 1.. {
        line.clear();
        let place = || format!("{}, line {number}", file.display());
        let length = input.by_ref().take(MAX_LINE).read_line(&mut line).with_context(place)?;
        ensure!((length as u64) < MAX_LINE, "{}: it is over 1 MB", place());
        ensure!(!line.contains('\0'), "{}: it is UTF-16 or binary; save it as UTF-8", place());
        match without_bom(&line).trim() {
            _ if length == 0 => break,
            "" => {}
            text => records.push(Record::parse(text, &scrubber, app.now).with_context(place)?),
        }
    }
    Ok(records)
}
