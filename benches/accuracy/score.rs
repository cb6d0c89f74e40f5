//! Compares what was said with the answer key.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use fancy_regex::Regex;
use serde_json::{Value, json};

use crate::corpus::Case;
use crate::player::{Advice, CORRECTED, Replay};

pub fn figures(cases: &[Case], replays: &[Replay], lists_misses: bool) -> Result<Value> {
    let sessions = replays.iter().flat_map(|replay| &replay.sessions);
    let mut by_session: HashMap<&String, Vec<&Advice>> = sessions.map(|session| (session, Vec::new())).collect();
    let all = || replays.iter().flat_map(|replay| &replay.advice);
    all().for_each(|advice| by_session.entry(&advice.session).or_default().push(advice));

    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for case in cases {
        let advice = &by_session[&case.session];
        let marks = judge(case, advice)?;
        let has = |name: &str| marks.iter().any(|mark| mark == name);
        if lists_misses && (has("noise") || has("known") && !has("told")) {
            let said: Vec<_> = advice.iter().filter(|said| said.step == case.step).map(|said| &said.text).collect();
            println!("{} {} {}", if has("noise") { "NOISE" } else { "MISS" }, json!(case), json!(said));
        }
        marks.into_iter().for_each(|mark| *counts.entry(mark).or_default() += 1);
    }

    let total = |of: fn(&Replay) -> usize| replays.iter().map(of).sum::<usize>();
    let ratio = |part: usize, whole: usize, scale: f64| (part as f64 / whole.max(1) as f64 * scale).round() / scale;
    let count = |name: &str| counts.get(name).copied().unwrap_or(0);
    let share = |part, whole| ratio(count(part), count(whole), 1e3);
    let mut sizes: Vec<usize> =
        by_session.values().map(|all| all.iter().map(|said| said.text.chars().count()).sum()).collect();
    sizes.sort();
    let calls = total(|replay| replay.calls);
    Ok(json!({
        "sessions": sizes.len(),
        "calls": calls,
        "recall": share("told", "known"),
        "noise": share("noise", "new"),
        "wrong": share("wrong", "known"),
        "ahead": share("ahead", "known"),
        "counts": counts,
        "calls_with_advice": ratio(all().filter(|said| said.event.contains("ToolUse")).count(), calls, 1e4),
        "refusals": all().filter(|said| said.refusal).count(),
        "corrections": all().filter(|said| said.text.starts_with(CORRECTED)).count(),
        "needless_stops": total(|replay| replay.needless_stops),
        "chars_per_session": {"mean": ratio(sizes.iter().sum(), sizes.len(), 1.0) as u32, "p95": sizes[sizes.len() * 95 / 100]},
        "hook_faults": total(|replay| replay.faults),
    }))
}

/// The counts that a case adds to.
fn judge(case: &Case, advice: &[&Advice]) -> Result<Vec<String>> {
    let has_spoken = advice.iter().any(|said| said.step == case.step);
    let Some((expect, fix)) = case.expect.as_ref().zip(case.fix.as_ref()) else {
        return Ok(["new"].into_iter().chain(has_spoken.then_some("noise")).map(Into::into).collect());
    };
    let expect = Regex::new(expect)?;
    let right = || advice.iter().filter(|said| said.step <= case.step && expect.is_match(&said.text).unwrap_or(false));
    let mut marks = vec!["known".into(), format!("known {fix}")];
    if right().any(|said| said.event == "SessionStart" || said.step == case.step && said.event == "PreToolUse") {
        marks.push("ahead".into());
    }
    if right().any(|said| said.step == case.step) {
        marks.extend(["told".into(), format!("told {fix}")]);
    } else if has_spoken {
        marks.push("wrong".into());
    }
    Ok(marks)
}
