use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::{App, open_input};
use crate::share::{Imported, Record, news, shared_files};
use crate::store::{ProjectRow, faults};
use crate::text::{file_name, without_bom};

const MAX_LINE: u64 = 1 << 20;

/// Read an export, or the lessons shared in this repository. Safe to repeat
#[derive(Args)]
pub struct Import {
    /// An export; `-` is standard input. By default, the files in .onceburned/
    file: Option<PathBuf>,
}

impl Import {
    pub fn run(self, app: &App) -> Result<()> {
        let files = self.file.clone().map_or_else(|| shared_files(&app.project), |file| vec![file]);
        ensure!(
            !files.is_empty(),
            "{} holds no shared lessons; name a file to import",
            app.project.shared_folder().display()
        );
        // All of it is read first, so that a damaged file changes nothing.
        let records =
            files.iter().map(|file| read(app, file)).collect::<Result<Vec<_>>>().context("nothing was imported")?;

        let (store, here) = (app.write()?, ProjectRow::from(&app.project));
        let mut imported = Imported::default();
        store.write(|| {
            for (file, records) in files.iter().zip(records) {
                let origin =
                    app.pipeline.scrubber(&app.project, &app.cwd).line(file_name(&file.to_string_lossy()), 100);
                for record in records {
                    // A repository's files speak only for that repository. A project without a remote may have moved.
                    let has_moved_here = |row: &ProjectRow| {
                        row.remote.is_none()
                            && row.root.as_ref().is_none_or(|root| row.name == here.name && !Path::new(root).exists())
                    };
                    let named = record.project.as_ref().filter(|row| self.file.is_some() && !has_moved_here(row));
                    imported.add(&store, store.add_project(named.unwrap_or(&here))?, record.item, &origin)?;
                }
            }
            Ok(())
        })?;
        app.pipeline.complete_indexes(&store)?;
        if let Some(news) = news(&store, &app.project)?.filter(|_| self.file.is_none()) {
            faults::is_news(&app.home().data, &news)?;
        }
        if !app.printed(&imported)? {
            let Imported { added, updated, unchanged, forgotten } = imported;
            say!(
                "Imported {added} new, {updated} updated, {unchanged} already known; left out {forgotten} that you forgot."
            );
        }
        Ok(())
    }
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
