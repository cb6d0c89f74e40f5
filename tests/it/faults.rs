//! Whatever breaks, the agent carries on and nothing is lost. `Sandbox::hook` checks the exit status and stderr.

use std::fs;
use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};

use crate::sandbox::*;

fn notice(sandbox: &Sandbox) -> Option<String> {
    sandbox.hook("claude", sandbox.agent().result("make", 0, "").to_string())["systemMessage"].as_str().map(Into::into)
}

#[test]
fn sixteen_writers_from_no_store_lose_nothing() {
    let sandbox = Sandbox::new();
    std::thread::scope(|scope| {
        for writer in 0..16 {
            let agent = sandbox.agent();
            scope.spawn(move || {
                for round in 0..10 {
                    let name = format!("w{writer}r{round}x");
                    agent.fail("go build", &format!("a.go:1:1: undefined: {name}"));
                    agent.pass("ls", "");
                    agent.edit("a.go", "x", &format!("var {name} int"));
                    agent.pass("git status", "");
                    agent.pass("go build", "");
                }
                agent.event("Stop");
            });
        }
    });
    sandbox.ok(&["remember", "any command that writes drains the spool"]);
    assert_eq!(sandbox.steps().len(), 16 * 50);
    let lessons = sandbox.episodes("resolved");
    assert_eq!(lessons.len(), 160);
    for lesson in lessons {
        let name = lesson["diagnostics"][0]["text"].as_str().unwrap().trim_start_matches("undefined: ");
        assert_eq!(
            (&lesson["fix"]["edits"][0]["lines"], &lesson["occurrences"]),
            (&json!(["- x", format!("+ var {name} int")]), &json!(1))
        );
    }
}

#[test]
fn steps_wait_in_the_spool_while_the_store_is_locked() {
    let sandbox = Sandbox::new();
    sandbox.agent().pass("ls", "");
    let lock = sandbox.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    sandbox.agent().fix_port();
    assert_has(&sandbox.agent().before("rm -rf /"), &["Not run"]);
    assert_eq!(sandbox.steps().len(), 1, "readers are not blocked");
    drop(lock);
    assert_has(&sandbox.agent().fail("sh check.sh", PORT_ERROR), &["+ PORT=8080"]);
    assert_eq!(fs::read_dir(sandbox.data().join("spool")).unwrap().count(), 0);
    assert_has(&sandbox.ok(&["guard", "audit"]), &["rm -rf /"]);
}

#[test]
fn a_ruined_store_is_reported_once_and_set_aside() {
    let sandbox = Sandbox::new();
    let (file, garbage) = (sandbox.data().join("memory.db"), "garbage ".repeat(999));
    write(&file, &garbage);
    assert_has(&notice(&sandbox).unwrap(), &["not a database", "doctor"]);
    assert_eq!(notice(&sandbox), None);
    sandbox.agent().fix_port();
    assert_has(&sandbox.agent().before("rm -rf /"), &["Not run"]);
    assert_has(&sandbox.fails(&["show"]), &["memory.db", "doctor --repair"]);
    assert_has(&sandbox.fails(&["doctor", "--repair", "--dry-run"]), &["would: salvage 0 lessons"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), garbage);
    sandbox.pipe(&["doctor", "--repair"], "");
    assert_has(&sandbox.stored(), &[&garbage]);
    assert_eq!(sandbox.episodes("resolved").len(), 1, "the spooled steps arrive");
}

#[test]
fn a_store_from_a_newer_release_is_left_untouched() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    sandbox.database().execute_batch("PRAGMA user_version = 99").unwrap();
    let before = fs::read(sandbox.data().join("memory.db")).unwrap();
    assert_has(&notice(&sandbox).unwrap(), &["newer release"]);
    assert_eq!(notice(&sandbox), None);
    assert_has(&sandbox.fails(&["doctor", "--repair"]), &["newer release"]);
    assert_eq!(fs::read(sandbox.data().join("memory.db")).unwrap(), before);
}

#[test]
fn a_store_that_cannot_be_created_stops_nothing() {
    let sandbox = Sandbox::new();
    write(sandbox.data(), "a file where the folder should be");
    assert_eq!(sandbox.agent().fix_port(), "");
    assert!(
        sandbox.hook("claude", sandbox.agent().payload("SessionStart.startup", &[]).to_string())["systemMessage"]
            .is_string()
    );
    assert_has(&sandbox.fails(&["doctor"]), &["FAIL  store", "write access"]);
}

#[cfg(unix)]
#[test]
fn a_full_or_read_only_store_stops_nothing() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    let run = |script: &str, arguments: &[&str]| {
        let child = sandbox.program("sh").args(["-c", script, BINARY]).args(arguments).spawn().unwrap();
        finish(child, sandbox.agent().result("make", 1, "error: the disk image is missing").to_string().as_bytes())
    };
    // Root ignores permissions, unless it gives up that right.
    let read_only = if rustix::process::geteuid().is_root() {
        "exec setpriv --bounding-set=-dac_override \"$0\" \"$@\""
    } else {
        "exec \"$0\" \"$@\""
    };
    let file = sandbox.data().join("memory.db");
    for (mode, script) in [(0o400, read_only), (0o600, "trap '' XFSZ; ulimit -f 2; exec \"$0\" \"$@\"")] {
        fs::set_permissions(&file, fs::Permissions::from_mode(mode)).unwrap();
        let hook = run(script, &["hook", "claude"]);
        assert!(hook.status.success() && hook.stderr.is_empty(), "{hook:?}");
        assert_has(&text(&run(script, &["remember", "a note"]).stderr), &["store"]);
        assert_has(&text(&run(script, &["doctor"]).stdout), &["FAIL  store"]);
    }
    sandbox.agent().pass("ls", "");
    assert_eq!(sandbox.episodes("unsolved")[0]["occurrences"], 2, "the spooled steps arrive");
}

#[test]
fn a_lost_or_ruined_index_is_rebuilt() {
    for ruins in [None, Some("meta.json"), Some(".idx"), Some(".term")] {
        let sandbox = Sandbox::new();
        sandbox.agent().fix_port();
        sandbox.pipe(&["doctor", "--repair"], "");
        let index = sandbox.data().join("index");
        match ruins {
            None => fs::remove_dir_all(&index).unwrap(),
            Some(ending) => fs::read_dir(&index)
                .unwrap()
                .flatten()
                .filter(|file| file.path().to_string_lossy().ends_with(ending))
                .for_each(|file| write(file.path(), "ruined")),
        }
        assert_has(&sandbox.fails(&["doctor"]), &["FAIL  index"]);
        let agent = sandbox.agent();
        agent.prompt("Why does the port check complain about anything");
        assert_has(&agent.fail("sh check.sh", PORT_ERROR), &["+ PORT=8080"]);
        agent.event("Stop");
        assert_has(&sandbox.fails(&["doctor"]), &["ok    index"]);
        assert_has(&sandbox.ok(&["search", "port"]), &["+ PORT=8080"]);
    }
}

#[test]
fn an_index_whose_files_a_power_cut_emptied_is_rebuilt() {
    for ending in [".managed.json", ".idx", ".term", ".fast", ".fieldnorm", ".store", ".pos"] {
        let sandbox = Sandbox::new();
        sandbox.agent().fix_port();
        sandbox.pipe(&["doctor", "--repair"], "");
        let files = fs::read_dir(sandbox.data().join("index")).unwrap().flatten().map(|file| file.path());
        files.filter(|file| file.to_string_lossy().ends_with(ending)).for_each(|file| write(file, ""));
        assert_has(&sandbox.ok(&["search", "port"]), &["+ PORT=8080"]);
        assert_has(&sandbox.fails(&["doctor"]), &["ok    index"]);
    }
}

#[test]
fn with_broken_settings_nothing_is_recorded_and_the_user_is_told() {
    let sandbox = Sandbox::new();
    write(sandbox.data().join("config.toml"), "[privacy]\nignore = [\"~/code\"\n");
    assert_has(&notice(&sandbox).unwrap(), &["config.toml, line"]);
    assert_eq!(notice(&sandbox), None);
    assert_has(&sandbox.agent().before("rm -rf /"), &["Not run"]);
    assert!(!sandbox.data().join("memory.db").exists());
}

#[test]
fn bad_input_gets_silence_and_a_line_in_the_log() {
    let sandbox = Sandbox::new();
    let (deep, huge) = ("[".repeat(100_000), format!("\"{}\"", "x".repeat(33 << 20)));
    let long = sandbox.agent().result(&"x ".repeat(600_000), 1, "error: x").to_string();
    for input in [
        &b""[..],
        b"{\"session_id\": \"a",
        b"\xff\xfe\x00",
        b"null",
        b"[]",
        deep.as_bytes(),
        huge.as_bytes(),
        long.as_bytes(),
    ] {
        for client in ["claude", "codex", "gemini", "unknown"] {
            assert_eq!(sandbox.hook(client, input), Value::Null);
        }
        assert_eq!(sandbox.hook("cursor", input).as_object().map_or(0, |reply| reply.len()), 0);
    }
    assert!(
        sandbox.pipe(&["hook"], "").status.success()
            && sandbox.pipe(&["hook", "claude", "--wrong"], "").status.success()
    );
    sandbox.agent().before(&"ls; ".repeat(2500));
    assert_has(&sandbox.stored(), &["over 32 MB", "over 1 MB was not recorded", "guarded only", "not valid JSON"]);

    let mut invalid = sandbox.agent().result("make", 1, "error: caf? is closed").to_string().into_bytes();
    invalid.iter_mut().filter(|byte| **byte == b'?').for_each(|byte| *byte = 0xe9);
    sandbox.hook("claude", invalid);
    assert_eq!(sandbox.episodes("unsolved").len(), 1);
}

#[cfg(unix)]
#[test]
fn input_that_is_never_closed_is_not_waited_for() {
    let sandbox = Sandbox::new();
    for input in [String::new(), "{\"cut".into(), sandbox.agent().result("make", 0, "").to_string()] {
        let mut hook = sandbox.spawn(&["hook", "claude"]);
        let mut stdin = hook.stdin.take().unwrap();
        stdin.write_all(input.as_bytes()).unwrap();
        assert!(hook.wait().unwrap().success());
    }
    assert!(sandbox.steps().len() <= 1);
}

#[test]
fn an_event_that_was_cut_off_does_not_swallow_the_next() {
    let wipe = json!({"v": 1, "session": "s", "type": "before", "command": "rm -rf /"});
    let replies =
        text(&Sandbox::new().pipe(&["hook", "generic"], format!("{{\n  \"v\": 1,\n{wipe}\n{wipe:#}\n")).stdout);
    assert_eq!(replies.lines().map(|reply| reply.contains("deny")).collect::<Vec<_>>(), [false, true, true]);
}

#[test]
fn a_payload_that_comes_late_and_in_pieces_is_guarded() {
    let sandbox = Sandbox::new();
    let payload =
        sandbox.agent().payload("PreToolUse.shell-exit-3", &[("/tool_input/command", json!("rm -rf /"))]).to_string();
    let mut hook = sandbox.spawn(&["hook", "claude"]);
    let mut stdin = hook.stdin.take().unwrap();
    for piece in payload.split_inclusive('}') {
        std::thread::sleep(Duration::from_millis(500));
        stdin.write_all(piece.as_bytes()).unwrap();
    }
    assert_has(&text(&hook.wait_with_output().unwrap().stdout), &["deny"]);
}

#[cfg(unix)]
#[test]
fn kill_9_at_any_moment_leaves_everything_whole() {
    let sandbox = Sandbox::new();
    let settings = sandbox.home.join(".claude/settings.json");
    write(&settings, "{\"model\": \"mine\"}");
    sandbox.agent().fix_port();
    let (export, transcript) =
        (sandbox.ok(&["export"]), fs::read_to_string(fixture("transcripts/claude/fail-edit-pass.jsonl")).unwrap());
    let (mut random, mut killed) = (fastrand::Rng::with_seed(9), 0);
    // How long each command takes here, so that the kills spread over all of it.
    let mut spans = [Duration::from_millis(50); 7];
    for round in 0..500 {
        let (agent, kind) = (sandbox.agent(), round % spans.len());
        let (arguments, input): (&[&str], String) = match kind {
            0 => {
                (&["hook", "claude"], agent.result("make", 1, &format!("error: part p{round}x is missing")).to_string())
            }
            1 => (&["hook", "claude"], agent.payload("Stop", &[]).to_string()),
            2 => (
                &["learn", "-"],
                transcript
                    .replace("toolu_", &format!("t{round}_"))
                    .replace("expected port", &format!("expected p{round}x")),
            ),
            3 => (&["import", "-"], export.clone()),
            4 => (&["forget", "--matching", "is missing", "--yes"], String::new()),
            5 => (&["init"], String::new()),
            _ => (&["uninstall"], String::new()),
        };
        let mut child = sandbox.spawn(arguments);
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()).is_ok());
            std::thread::sleep(spans[kind].mul_f32(random.f32()));
            child.kill().unwrap();
        });
        let output = child.wait_with_output().unwrap();
        assert!(matches!(output.status.code(), None | Some(0)), "{arguments:?}: {output:?}");
        killed += usize::from(output.status.code().is_none());
        spans[kind] = spans[kind].mul_f32(if output.status.success() { 0.7 } else { 1.1 });
        assert_eq!(serde_json::from_slice::<Value>(&fs::read(&settings).unwrap()).unwrap()["model"], "mine");
    }
    assert!(killed > 200);
    sandbox.ok(&["init"]);
    sandbox.ok(&["remember", "the last note, about zebras"]);
    sandbox.agent().event("Stop");
    assert_has(&sandbox.ok(&["search", "zebras"]), &["the last note"]);
    sandbox.ok(&["doctor"]);
    assert_has(&sandbox.ok(&["search", "port 8080"]), &["worked: an edit in app.conf"]);
    assert_has(&sandbox.agent().fail("sh check.sh", PORT_ERROR), &["worked 1 of 1 times"]);
}
