//! Replays recorded project histories through the library, and scores the advice against their answer key.
//!
//! cargo bench --profile quick --bench accuracy -- FOLDER. docs/measurements.md describes the folder and the figures.

mod corpus;
mod player;
mod score;

use std::path::PathBuf;
use std::sync::Mutex;
use std::{fs, thread};

use anyhow::{Result, ensure};
use clap::Parser;
use corpus::Corpus;
use player::Replay;

#[derive(Parser)]
struct Arguments {
    /// Holds `sessions/` and `cases/recall.jsonl`
    corpus: Option<PathBuf>,
    /// Only the projects whose name holds this; may be repeated
    #[arg(long)]
    project: Vec<String>,
    /// Write all advice here, as JSON Lines
    #[arg(long)]
    advice: Option<PathBuf>,
    /// List the cases that went wrong
    #[arg(long)]
    misses: bool,
    /// With the setting `advice.autocorrect`
    #[arg(long)]
    autocorrect: bool,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let Some(folder) = arguments.corpus.filter(|folder| folder.to_string_lossy().parse::<u32>().is_err()) else {
        println!("accuracy: skipped, since no corpus is named");
        return Ok(());
    };
    let corpus = Corpus::at(&folder)?;
    let shows_details = arguments.misses || arguments.advice.is_some() || !arguments.project.is_empty();
    ensure!(!(corpus.is_sealed() && shows_details), "the sealed set gives totals only");

    let mut projects = corpus.projects()?;
    projects.retain(|name| arguments.project.is_empty() || arguments.project.iter().any(|part| name.contains(part)));
    let mut cases = corpus.cases()?;
    cases.retain(|case| projects.contains(&case.project));
    ensure!(!cases.is_empty(), "no case belongs to those projects");

    let replays = replay_all(&corpus, &projects, arguments.autocorrect)?;
    if let Some(file) = arguments.advice {
        let advice = replays.iter().flat_map(|replay| &replay.advice);
        fs::write(file, advice.map(|advice| format!("{}\n", serde_json::json!(advice))).collect::<String>())?;
    }
    println!("{}", score::figures(&cases, &replays, arguments.misses)?);
    Ok(())
}

/// On every core, and returned in the order of `projects`.
fn replay_all(corpus: &Corpus, projects: &[String], autocorrect: bool) -> Result<Vec<Replay>> {
    let (queue, done) = (Mutex::new(projects.iter().enumerate()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some((place, project)) = next() {
                    let replay = player::replay(corpus, project, autocorrect);
                    done.lock().unwrap().push((place, replay));
                }
            });
        }
    });
    let mut done = done.into_inner().unwrap();
    done.sort_by_key(|(place, _)| *place);
    done.into_iter().map(|(_, replay)| replay).collect()
}
