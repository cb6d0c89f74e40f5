//! Payloads, transcripts and exports.
#![no_main]

use std::{env, fs, process};

use onceburned::client::transcript::{Position, Transcript};
use onceburned::client::{Client, parse_json};
use onceburned::clock::Time;
use onceburned::observe::Scrubber;
use onceburned::project::Project;
use onceburned::report::episode_block;
use onceburned::share::{Item, Record};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(payload) = parse_json(text) {
        Client::INSTALLABLE
            .into_iter()
            .chain([Client::Generic])
            .for_each(|client| drop(client.event(&payload, Time(0))));
    }
    let project = Project::default();
    let record = Record::parse(text, &Scrubber::new(&project, &project.root, &project.root, true), Time(0));
    if let Ok(Record { item: Item::Episode(episode), .. }) = record {
        episode_block(&episode, Time(0));
    }
    let file = env::temp_dir().join(format!("onceburned-fuzz-{}.jsonl", process::id()));
    fs::write(&file, text).unwrap();
    drop(Transcript::open(file).and_then(|transcript| transcript.read(Position::default(), drop)));
});
