//! What the fuzz targets and the benchmark of the semantic index need of the crate's inside. It is no API.

use std::path::Path;
use std::{env, fs, process};

use crate::client::transcript::{Position, Transcript};
use crate::client::{Client, parse_json};
use crate::guard::Guard;
use crate::model::{Action, End, Outcome, Step};
use crate::observe::patch::edits_in_patch;
use crate::privacy::Scrubber;
use crate::recall::render::inert;
use crate::report::episode_block;
use crate::report::share::{ExportItem, ExportLine};
use crate::rules::Rules;
use crate::shell::stages;
use crate::support::clock::Time;
use crate::support::project::Project;
use crate::support::settings;
#[cfg(feature = "semantic")]
pub use crate::{
    model::ProjectId,
    semantic::{compact, hnsw, model, model::MiniLm, widened},
    store::Vectors,
    support::terms::{Embedder, dot},
};

/// The shell parser, wrappers, edits in commands, redaction and the guard.
pub fn command(line: &str) {
    let (project, user_home, action) = (Project::default(), Path::new("/home/dev"), Action::Shell(line.into()));
    let settings = settings::Guard { enabled: true, ..Default::default() };
    Guard { settings: &settings, rules: &Rules::default(), packs: &[], root: user_home, cwd: user_home, user_home }
        .judge(&action, &stages(line, &Rules::default()));
    crate::privacy::paths::paths_in(line);
    let outcome = Outcome::new("error: unknown flag: --x", End::Exit(1));
    Step::of(&action, &outcome, &Scrubber::new(&project, user_home, user_home, true, &Rules::default()));
}

/// Output, fingerprints, patches and the text that an agent is shown.
pub fn output(output: &str) {
    let project = Project { root: "/tmp/demo/project".into(), ..Project::default() };
    let rules = Rules::default();
    let scrubber = Scrubber::new(&project, &project.root, Path::new("/tmp/demo/home"), true, &rules);
    let outcome = Outcome::new(output, End::Exit(output.len() as i32 % 2));
    for diagnostic in Step::of(&Action::Shell("make -x app.py | tail".into()), &outcome, &scrubber).diagnostics {
        diagnostic.fingerprint().shape();
        assert!(!inert(&diagnostic.text, 160).contains(char::is_control));
    }
    Step::of(&Action::Edits(edits_in_patch(output)), &outcome, &scrubber);
}

/// Payloads, transcripts and exports.
pub fn records(text: &str) {
    if let Ok(payload) = parse_json(text) {
        Client::installable().chain([Client::Generic]).for_each(|client| drop(client.event(&payload, Time(0))));
    }
    let project = Project::default();
    let record = ExportLine::parse(
        text,
        &Scrubber::new(&project, &project.root, &project.root, true, &Rules::default()),
        Time(0),
    );
    if let Ok(ExportLine { item: ExportItem::Episode(episode), .. }) = record {
        episode_block(&episode, Time(0));
    }
    let file = env::temp_dir().join(format!("onceburned-fuzz-{}.jsonl", process::id()));
    fs::write(&file, text).unwrap();
    Transcript::all_in(file)
        .into_iter()
        .flatten()
        .for_each(|transcript| drop(transcript.read(Position::default(), drop)));
}

/// Whatever `init` accepts, `uninstall` gives back.
pub fn settings(text: &str) {
    let file = env::temp_dir().join(format!("onceburned-fuzz-{}.json", process::id()));
    fs::write(&file, text).unwrap();
    let Ok(plan) = Client::Gemini.plan_install(&file, Path::new("/bin/onceburned")) else { return };
    fs::write(&file, plan.after.as_ref().unwrap()).unwrap();
    let restored = Client::Gemini.plan_uninstall(&file, &plan.worth_keeping()).unwrap().after;
    if text.contains('{') && !text.contains("onceburned") {
        assert_eq!(restored.as_deref(), Some(text));
    }
}
