//! The shell parser, wrappers, edits in commands, redaction and the guard.
#![no_main]

use std::path::Path;

use onceburned::event::{Action, End, Outcome};
use onceburned::guard::Guard;
use onceburned::observe::job::stages;
use onceburned::observe::{Scrubber, Step};
use onceburned::project::Project;
use onceburned::settings;

libfuzzer_sys::fuzz_target!(|line: &str| {
    let (project, user_home, action) = (Project::default(), Path::new("/home/dev"), Action::Shell(line.into()));
    let settings = settings::Guard { enabled: true, ..Default::default() };
    Guard { settings: &settings, packs: &[], root: user_home, cwd: user_home, user_home }.judge(&action, &stages(line));
    onceburned::privacy::paths::paths_in(line);
    let outcome = Outcome { output: "error: unknown flag: --x".into(), end: End::Exit(1), millis: None };
    Step::of(&action, &outcome, &Scrubber::new(&project, user_home, user_home, true));
});
