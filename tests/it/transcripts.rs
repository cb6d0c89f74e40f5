//! `learn`.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::*;

const RUNS: [(&str, &str); 4] = [
    ("claude", "fail-edit-pass"),
    ("codex", "fail-edit-pass"),
    ("codex", "fail-edit-pass.direct-tools"),
    ("gemini", "fail-edit-pass"),
];

fn recorded(client: &str, name: &str) -> String {
    fs::read_to_string(fixture(&format!("transcripts/{client}/{name}.jsonl"))).unwrap()
}

/// Every episode, without what depends on the clock.
fn lessons(sandbox: &Sandbox) -> Vec<Value> {
    let fields = ["title", "job", "diagnostics", "fix", "tried", "files", "occurrences", "sessions"];
    ["resolved", "unsolved", "task"]
        .iter()
        .flat_map(|outcome| sandbox.episodes(outcome))
        .map(|episode| json!(fields.map(|field| &episode[field])))
        .collect()
}

fn learn(sandbox: &Sandbox, name: &str, transcript: &str) -> Value {
    let file = sandbox.home.join(name);
    write(&file, transcript);
    sandbox.json(&["learn", file.to_str().unwrap()])
}

#[cfg(unix)]
#[test]
fn hooks_and_the_transcript_of_one_run_give_the_same_episodes_once() {
    for (client, run) in RUNS {
        let (live, later) = (Sandbox::new(), Sandbox::new());
        let file = fixture(&format!("transcripts/{client}/{run}.jsonl"));
        for line in recorded(client, &format!("{run}.hooks")).lines() {
            let mut payload: Value = line.parse().unwrap();
            payload["transcript_path"] = json!(file);
            live.hook(client, payload.to_string());
        }
        assert_eq!(later.json(&["learn", file.to_str().unwrap()])["problems"], json!([]));
        let learned = lessons(&later);
        assert_has(&json!(learned).to_string(), &["+ PORT=8080", "PORT=8000 in app.conf", "Make the port check pass"]);
        assert_eq!(lessons(&live), learned, "{client} {run}");
        assert!(later.episodes("resolved")[0]["last_seen"].as_str().unwrap().starts_with("2027-01-02T15:3"));

        learn(&later, "copy.jsonl", &recorded(client, run));
        assert_eq!(lessons(&later), learned);
        // Gemini's calls have no ids, so there the clocks must agree: the tests with the real client cover it.
        if client != "gemini" {
            assert_eq!(learn(&live, "copy.jsonl", &recorded(client, run))["steps"], 0);
            assert_eq!(lessons(&live), learned);
        }
    }
}

fn opencode_database(sandbox: &Sandbox) -> rusqlite::Connection {
    let file = sandbox.home.join(".local/share/opencode/opencode.db");
    write(&file, "");
    let database = rusqlite::Connection::open(file).unwrap();
    database.execute_batch(&fs::read_to_string(fixture("transcripts/opencode/fail-edit-pass.sql")).unwrap()).unwrap();
    database
}

#[test]
fn copilot_and_opencode_teach_the_same_by_hooks_and_by_transcript() {
    for client in ["copilot", "opencode"] {
        let (live, later) = (Sandbox::new(), Sandbox::new());
        recorded(client, "fail-edit-pass.hooks").lines().for_each(|payload| drop(live.hook(client, payload)));
        match client {
            "copilot" => {
                write(later.home.join(".copilot/session-state/a/events.jsonl"), recorded(client, "fail-edit-pass"))
            }
            _ => drop(opencode_database(&later)),
        }
        assert_eq!(later.json(&["learn"])["problems"], json!([]));
        assert_has(
            &json!(lessons(&later)).to_string(),
            &["+ PORT=8080", "PORT=8000 in app.conf", "\"Make the port check pass\""],
        );
        assert_eq!(lessons(&live), lessons(&later), "{client}");
        assert_eq!(later.json(&["learn"])["transcripts"], 0);
    }
}

#[test]
fn a_session_of_opencode_is_read_again_once_it_has_changed() {
    let sandbox = Sandbox::new();
    let database = opencode_database(&sandbox);
    let set = |old: &str, new: &str| {
        database
            .execute("UPDATE part SET data = replace(data, ?, ?) WHERE instr(data, 'ok: 1 passed')", [old, new])
            .unwrap()
    };
    set("completed", "running");
    assert_eq!(sandbox.json(&["learn"])["steps"], 4);
    set("running", "completed");
    assert_eq!(sandbox.json(&["learn"])["steps"], 1);
    assert_eq!(sandbox.episodes("resolved").len(), 1);
    write(sandbox.project.join("other.db"), "not a database at all");
    assert_has(&sandbox.fails(&["learn", "other.db"]), &["other.db", "not a database of OpenCode"]);
}

#[test]
fn a_transcript_that_codex_has_compressed_is_read_and_counts_once() {
    let sandbox = Sandbox::new();
    let (transcript, folder) = (recorded("codex", "fail-edit-pass"), sandbox.home.join(".codex/sessions"));
    write(folder.join("a.jsonl.zst"), zstd::encode_all(transcript.as_bytes(), 3).unwrap());
    write(folder.join("b.jsonl.zst"), "not compressed");
    let report = sandbox.json(&["learn"]);
    assert_eq!(report["fixes_learned"], 1);
    assert_has(&report["problems"].to_string(), &["b.jsonl.zst"]);
    assert_eq!(learn(&sandbox, "a.jsonl", &transcript)["steps"], 0);
}

#[test]
fn a_second_run_reads_only_what_is_new() {
    for (client, run) in RUNS {
        let whole = recorded(client, run);
        let expected = Sandbox::new();
        learn(&expected, "a.jsonl", &whole);
        let sandbox = Sandbox::new();
        let mut steps = 0;
        for (end, _) in whole.match_indices('\n').skip(12).step_by(3).chain([(whole.len() - 1, "")]) {
            // Gemini's folder is told from the paths in its transcript, or from this file.
            write(sandbox.home.join(".project_root"), "/tmp/demo/project");
            steps += learn(&sandbox, "a.jsonl", &whole[..=end])["steps"].as_u64().unwrap();
        }
        assert_eq!(sandbox.episodes("resolved")[0]["fix"], expected.episodes("resolved")[0]["fix"], "{client} {run}");
        assert!((5..=6).contains(&steps));
        assert_eq!(learn(&sandbox, "a.jsonl", &whole)["transcripts"], 0);
    }
}

#[test]
fn a_bad_line_is_named_and_the_rest_is_read() {
    let sandbox = Sandbox::new();
    let transcript = recorded("claude", "fail-edit-pass");
    let report = learn(
        &sandbox,
        "a.jsonl",
        &format!("\u{feff}{}{{\"cut", transcript.replacen('\n', "\n\nnot json\n", 1).replace('\n', "\r\n")),
    );
    assert_has(&report["problems"].to_string(), &["a.jsonl:3: not valid JSON", "cut short"]);
    assert_eq!(report["fixes_learned"], 1);
    let odd = "{\"type\":\"assistant\",\"message\":\"hi\",\"userType\":\"user\"}\n";
    assert_eq!(learn(&Sandbox::new(), "a.jsonl", &format!("{odd}{transcript}"))["fixes_learned"], 1);
    assert_has(&sandbox.fails(&["learn", "missing.jsonl"]), &["missing.jsonl"]);
    write(sandbox.project.join("wide.jsonl"), b"\xff\xfe{\0}\0");
    assert_has(&sandbox.fails(&["learn", "wide.jsonl"]), &["UTF-16"]);
}

#[test]
fn a_dry_run_shows_the_advice_and_stores_nothing() {
    let sandbox = Sandbox::new();
    assert_has(
        &sandbox.ok(&["learn", "--dry-run", fixture("history").to_str().unwrap()]),
        &["2027-01-02", "Met before", "Nothing was stored"],
    );
    assert!(!sandbox.data().exists());
}

#[test]
fn a_sub_agents_transcript_is_found_and_is_a_thread_of_its_own() {
    let sandbox = Sandbox::new();
    let transcript = recorded("claude", "fail-edit-pass")
        .replace("\"isSidechain\":false", "\"isSidechain\":true,\"agentId\":\"a1\"")
        .replace("toolUseResult", "absent");
    write(sandbox.home.join(".claude/projects/p/session/subagents/agent-a1.jsonl"), transcript);
    assert_eq!(sandbox.json(&["learn"])["fixes_learned"], 1);
}

#[test]
fn what_was_forgotten_is_not_learned_again() {
    let sandbox = Sandbox::new();
    learn(&sandbox, "a.jsonl", &recorded("claude", "fail-edit-pass"));
    sandbox.ok(&["forget", &sandbox.episodes("resolved")[0]["id"].to_string()]);
    learn(&sandbox, "copy.jsonl", &recorded("claude", "fail-edit-pass"));
    assert_lacks(&sandbox.stored(), &["expected port"]);
}

#[test]
fn old_steps_and_unsolved_failures_fade_and_fixes_stay() {
    let sandbox = Sandbox::new();
    let old = recorded("claude", "fail-edit-pass").replace("2027-01-02T", "2024-01-02T");
    let unsolved = old
        .replace("ok: 1 passed", "x")
        .replace("expected port", "lost anchor")
        .replace("toolu_", "toolx_")
        .replace("a6087969", "b6087969");
    learn(&sandbox, "a.jsonl", &old);
    learn(
        &sandbox,
        "b.jsonl",
        &unsolved[..unsolved.find("PORT=8000").and_then(|at| unsolved[..at].rfind('\n')).unwrap()],
    );
    assert!(sandbox.steps().is_empty() && sandbox.episodes("unsolved").is_empty());
    assert_eq!(learn(&sandbox, "copy.jsonl", &old)["steps"], 0);
    assert_eq!(sandbox.episodes("resolved")[0]["occurrences"], 1);
}

#[test]
fn reads_geminis_older_single_document() {
    let sandbox = Sandbox::new();
    let mut rows =
        recorded("gemini", "fail-edit-pass").lines().map(|line| line.parse().unwrap()).collect::<Vec<Value>>();
    let mut document = rows.remove(0);
    rows.retain(|row| row["id"].is_string());
    rows.reverse();
    rows.dedup_by_key(|row| row["id"].clone());
    document["messages"] = rows.into_iter().rev().collect();
    assert_eq!(learn(&sandbox, "session-1.json", &format!("{document:#}"))["fixes_learned"], 1);
}

#[test]
fn reads_codex_transcripts_that_have_only_the_models_calls() {
    for run in ["fail-edit-pass.direct-tools", "fail-edit-pass"] {
        let sandbox = Sandbox::new();
        let older: String =
            recorded("codex", run).split_inclusive('\n').filter(|line| !line.contains("item_completed")).collect();
        let report = learn(&sandbox, "a.jsonl", &older);
        assert_eq!(report["failures"], 2, "{run}");
        assert_eq!(report["fixes_learned"], 1, "{run}");
    }
}
