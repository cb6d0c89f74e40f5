//! Takes in an export, or what a repository shares: lessons and rule packs.

use std::io::{BufRead, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Memory;
use crate::guard::{ProjectPack, Ruling, project_packs};
use crate::model::ProjectId;
use crate::privacy::Scrubber;
use crate::report::share::{ExportLine, Imported, news, shared_files};
use crate::store::{Owner, ProjectRow, Store, faults};
use crate::support::clock::Time;
use crate::support::home::open_input;
use crate::support::project::Project;
use crate::support::text::{file_name, without_bom};

const MAX_LINE: u64 = 1 << 20;

impl Memory {
    /// Without an `export`, the files that the project shares. Returns the counts, if there were any such files,
    /// and the guard rules that are accepted from now on.
    pub(crate) fn import(&self, export: Option<&Path>, project: &Project) -> Result<(Option<Imported>, Vec<Ruling>)> {
        let files = export.map_or_else(|| shared_files(project), |file| vec![file.into()]);
        let mut packs = if export.is_none() { project_packs(self.home(), project) } else { Vec::new() };
        ensure!(
            !files.is_empty() || !packs.is_empty(),
            "{} holds no shared lessons or rule packs; name a file to import",
            project.shared_folder().display()
        );
        // All of it is read first, so that a damaged file changes nothing.
        let scrubber = self.pipeline.scrubber(project, &project.root);
        let lines = files
            .iter()
            .map(|file| read(file, &scrubber))
            .collect::<Result<Vec<_>>>()
            .context("nothing was imported")?;

        let (store, rules) = (self.write()?, self.pipeline.packs(project));
        store.follow_remotes(project)?;
        let (guard, mut imported) = (self.pipeline.guard(project, &project.root, &rules), Imported::default());
        store.write(|| {
            for (file, lines) in files.iter().zip(lines) {
                let origin = scrubber.line(file_name(&file.to_string_lossy()), 100);
                for line in lines {
                    // A repository's files speak only for that repository.
                    let owner = owner(&store, project, line.project.as_ref().filter(|_| export.is_some()))?;
                    imported.add(&store, owner, line.item, &origin, &guard)?;
                }
            }
            Ok(())
        })?;
        self.pipeline.complete_indexes(&store)?;
        if let Some(news) = news(&store, project)?.filter(|_| export.is_none()) {
            faults::is_news(&self.home().data, &news)?;
        }
        packs.retain(|pack| !pack.is_accepted());
        packs.iter().try_for_each(ProjectPack::accept)?;
        let accepted = packs.iter().flat_map(|pack| &pack.file.rules.guard).map(Ruling::from).collect();
        Ok(((!files.is_empty()).then_some(imported), accepted))
    }
}

fn owner(store: &Store, here: &Project, named: Option<&ProjectRow>) -> Result<Owner> {
    // A project without a remote may have moved.
    let is_here = |row: &ProjectRow| match (&row.remote, &row.root) {
        (Some(_), _) => row.remote == here.remote && store.find_project(here).is_ok_and(|id| id != ProjectId::UNKNOWN),
        (None, Some(root)) => here.main == Path::new(root) || row.name == here.name() && !Path::new(root).exists(),
        (None, None) => true,
    };
    named.filter(|row| !is_here(row)).map_or_else(|| store.add_project(here), |row| store.add_named(row))
}

fn read(file: &Path, scrubber: &Scrubber) -> Result<Vec<ExportLine>> {
    let (mut input, now) = (open_input(file)?, Time::now());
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
            text => records.push(ExportLine::parse(text, scrubber, now).with_context(place)?),
        }
    }
    Ok(records)
}
