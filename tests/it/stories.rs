//! Plays each story of `fixtures/stories` in a new home. That folder's README describes the format.

use std::fs;
use std::path::Path;

use onceburned::{Client, Reply, Time};
use regex_lite::Regex;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::sandbox::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Expect {
    /// One pattern, or a list of them.
    #[serde(default)]
    says: Value,
    never: Option<String>,
    #[serde(default)]
    silent: bool,
    decision: Option<String>,
    reason: Option<String>,
    open: Option<String>,
    #[serde(default)]
    factors: Map<String, Value>,
}

impl Expect {
    fn holds(&self, reply: &Reply, explained: &Value) -> bool {
        let [candidates, open] = ["candidates", "open_failures"].map(|key| explained[key].as_array().unwrap());
        let matches = |pattern: &str| Regex::new(pattern).unwrap().is_match(reply.text().unwrap_or_default());
        let patterns = self.says.as_array().map_or(std::slice::from_ref(&self.says), Vec::as_slice);
        let has_factor = |(name, value): (&String, &Value)| {
            let found = candidates.first().and_then(|best| best["factors"][name].as_f64());
            found.is_some_and(|found| (found - value.as_f64().unwrap()).abs() < 0.005)
        };
        patterns.iter().filter_map(Value::as_str).all(matches)
            && !self.never.as_deref().is_some_and(matches)
            && !(self.silent && reply.text().is_some())
            && self.decision.as_ref().is_none_or(|own| json!(reply.refusal.as_ref().map(|refusal| refusal.0)) == *own)
            && self.reason.as_ref().is_none_or(|own| candidates.iter().any(|candidate| candidate["reason"] == *own))
            && self.open.as_ref().is_none_or(|own| open.iter().any(|failure| failure["reason"] == *own))
            && self.factors.iter().all(has_factor)
    }
}

/// Says what went wrong.
fn play(story: &Path) -> Vec<String> {
    let sandbox = Sandbox::new();
    let other = sandbox.repository("other", "git@example.com:acme/other.git");
    let mut text = fs::read_to_string(story).unwrap();
    for (name, folder) in [("$PROJECT", &sandbox.project), ("$HOME/other", &other)] {
        text = text.replace(name, json!(folder).to_string().trim_matches('"'));
    }
    assert!(text.contains("\"expect\""), "{} expects nothing", story.display());
    let (mut memory, began, mut day, mut faults) = (sandbox.memory(), Time::now(), 0, Vec::new());
    for (line, number) in text.lines().zip(1..) {
        let mut payload: Value = line.parse().unwrap();
        let cwd = payload["cwd"].as_str().map_or(sandbox.project.clone(), Into::into);
        fs::create_dir_all(&cwd).unwrap();
        if payload["type"] == "edit" {
            write(cwd.join(payload["path"].as_str().unwrap()), payload["new"].as_str().unwrap());
        }
        (payload["v"], payload["cwd"], day) = (json!(1), json!(cwd), payload["day"].as_i64().unwrap_or(day));
        let event = Client::Generic.event(&payload, Time(began.0 + day * DAY + number)).unwrap().unwrap();
        let expect: Option<Expect> = serde_json::from_value(payload["expect"].clone()).unwrap();
        let explained = json!(expect.as_ref().map(|_| memory.explain(event.clone()).unwrap()));
        let reply = memory.handle(event);
        let is_trouble =
            reply.notice.as_ref().is_some_and(|notice| reply.text().is_none() || notice.contains("doctor"));
        if is_trouble || expect.is_some_and(|expect| !expect.holds(&reply, &explained)) {
            let (name, expect) = (story.strip_prefix(fixture("")).unwrap().display(), &payload["expect"]);
            faults.push(format!("{name}:{number}\n  expected {expect}\n  got {reply:?}\n  explained {explained}"));
        }
    }
    faults
}

#[test]
fn every_story_holds() {
    let files =
        walkdir::WalkDir::new(fixture("stories")).sort_by_file_name().into_iter().map(|file| file.unwrap().into_path());
    let stories: Vec<_> = files.filter(|file| file.extension().is_some_and(|end| end == "jsonl")).collect();
    let faults: Vec<String> = stories.iter().flat_map(|story| play(story)).collect();
    assert!(stories.len() > 100 && faults.is_empty(), "{}", faults.join("\n"));
}
