//! Whatever `init` accepts, `uninstall` gives back.
#![no_main]

use std::path::Path;
use std::{env, fs, process};

use onceburned::client::Client;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let file = env::temp_dir().join(format!("onceburned-fuzz-{}.json", process::id()));
    fs::write(&file, text).unwrap();
    let Ok(plan) = Client::Gemini.plan_install(&file, Path::new("/bin/onceburned")) else { return };
    fs::write(&file, plan.after.as_ref().unwrap()).unwrap();
    let restored = Client::Gemini.plan_uninstall(&file, &plan.worth_keeping()).unwrap().after;
    if text.contains('{') && !text.contains("onceburned") {
        assert_eq!(restored.as_deref(), Some(text));
    }
});
