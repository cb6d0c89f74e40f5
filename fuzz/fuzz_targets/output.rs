//! Output, fingerprints, patches and the text that an agent is shown.
#![no_main]

use std::path::Path;

use onceburned::event::{Action, End, Outcome};
use onceburned::observe::patch::edits_in_patch;
use onceburned::observe::{Scrubber, Step};
use onceburned::project::Project;
use onceburned::recall::render::inert;

libfuzzer_sys::fuzz_target!(|output: &str| {
    let project = Project { root: "/tmp/demo/project".into(), ..Project::default() };
    let scrubber = Scrubber::new(&project, &project.root, Path::new("/tmp/demo/home"), true);
    let outcome = Outcome { output: output.into(), end: End::Exit(output.len() as i32 % 2), millis: None };
    for diagnostic in Step::of(&Action::Shell("make -x app.py | tail".into()), &outcome, &scrubber).diagnostics {
        diagnostic.fingerprint().shape();
        assert!(!inert(&diagnostic.text, 160).contains(char::is_control));
    }
    Step::of(&Action::Edits(edits_in_patch(output)), &outcome, &scrubber);
});
