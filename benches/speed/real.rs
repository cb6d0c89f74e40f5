//! The calls of recorded sessions, as payloads. Nothing in them is run.

use std::path::Path;

use onceburned::Client;
use serde_json::json;

use crate::corpus::{Corpus, call_of};
use crate::{Bench, Run};

/// Of each project, this many sessions are taken, and this many steps of each.
const SESSIONS: usize = 4;
const STEPS: usize = 50;

pub fn calls(bench: &Bench, folder: &Path, episodes: usize) {
    let (corpus, mut payloads) = (Corpus::at(folder).unwrap(), Vec::new());
    for project in corpus.projects().unwrap() {
        for session in corpus.sessions(&project, &bench.project).unwrap().take(SESSIONS).map(Result::unwrap) {
            let steps = session["steps"].as_array().into_iter().flatten();
            for mut call in steps
                .filter_map(|step| call_of(step, &bench.project))
                .filter(|call| call["tool_name"] != "Read")
                .take(STEPS)
            {
                (call["session_id"], call["cwd"]) = (session["id"].clone(), json!(bench.project));
                call["tool_use_id"] = json!(payloads.len().to_string());
                let mut before = call.clone();
                (before["hook_event_name"], before["tool_response"], before["error"]) =
                    (json!("PreToolUse"), json!(null), json!(null));
                call["hook_event_name"] =
                    json!(if call["error"].is_string() { "PostToolUseFailure" } else { "PostToolUse" });
                payloads.extend([before.to_string(), call.to_string()]);
            }
        }
    }
    let hook = |_| bench.onceburned(&["hook", Client::Claude.name()]);
    let figures = bench.measure(payloads.len(), hook, |round| Run { input: payloads[round].clone(), expects: "" });
    println!("{episodes:>7}  {:<40}{figures}", format!("{} hooks of real calls", payloads.len()));
}
