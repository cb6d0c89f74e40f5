//! Damage, a wrong clock and an upgrade cost no memory.

use std::fs;

use serde_json::json;

use crate::sandbox::*;

const PAGE: usize = 4096;

/// Enough for the episodes to need several pages, and one record that is longer than a page.
fn filled() -> Sandbox {
    let sandbox = Sandbox::new();
    let lesson = |at: usize| {
        let (name, session) = (format!("part{at}x"), at.to_string());
        [
            json!({"v": 1, "session": session, "type": "command", "command": "go build", "exit_code": 1, "output": format!("a.go:1:1: undefined: {name}")}),
            json!({"v": 1, "session": session, "type": "edit", "path": "a.go", "old": "x", "new": format!("var {name} int")}),
            json!({"v": 1, "session": session, "type": "command", "command": "go build", "exit_code": 0, "output": ""}),
        ]
    };
    sandbox.pipe(&["hook", "generic"], (0..40).flat_map(lesson).map(|event| format!("{event}\n")).collect::<String>());
    sandbox.agent().before("rm -rf /");
    sandbox.ok(&["remember", &"🦀".repeat(1000)]);
    sandbox
}

fn is_told(sandbox: &Sandbox) -> bool {
    ["part0x", "part39x"]
        .iter()
        .any(|name| sandbox.agent().fail("go build", &format!("a.go:1:1: undefined: {name}")).contains(name))
}

#[test]
fn a_damaged_page_costs_only_the_records_on_it() {
    let sandbox = filled();
    let file = sandbox.data().join("memory.db");
    let (sound, export, steps) = (fs::read(&file).unwrap(), sandbox.ok(&["export"]), sandbox.steps());
    let (mut with_lessons, mut whole) = (0, 0);
    for (at, page) in sound.chunks(PAGE).enumerate().filter(|(_, page)| page[4..].iter().any(|&byte| byte != 0)) {
        fs::remove_dir_all(sandbox.data()).unwrap();
        let mut damaged = sound.clone();
        damaged[at * PAGE..][..PAGE].fill([0, 0xff, 13][at % 3]);
        write(&file, damaged);
        assert_has(&sandbox.fails(&["doctor"]), &["FAIL  store", "doctor --repair"]);
        let lost = text(page).matches("\"fix\":").count();
        let report = text(&sandbox.pipe(&["doctor", "--repair"], "").stdout);
        assert_has(&report, &[&format!("salvage {} lessons", 40 - lost), "ok    store"]);
        whole += usize::from(sandbox.ok(&["export"]) == export && sandbox.steps() == steps);
        with_lessons += usize::from(lost > 0);
        assert!(is_told(&sandbox), "page {at}");
    }
    assert!(with_lessons >= 3 && whole >= 10, "{with_lessons} {whole}");
}

#[test]
fn scattered_damage_never_stops_a_repair() {
    let (sandbox, mut random) = (filled(), fastrand::Rng::with_seed(1));
    let file = sandbox.data().join("memory.db");
    let sound = fs::read(&file).unwrap();
    for _ in 0..8 {
        let mut damaged = sound[..sound.len() - random.usize(..2 * PAGE)].to_vec();
        // The start of a page says where its rows are.
        for page in damaged.as_chunks_mut::<PAGE>().0 {
            [random.usize(3..60), random.usize(..PAGE)].into_iter().for_each(|at| page[at] = random.u8(..));
        }
        write(&file, damaged);
        let report = text(&sandbox.pipe(&["doctor", "--repair", "--dry-run"], "").stdout);
        let lessons =
            report.split_once("would: salvage ").and_then(|(_, rest)| rest.split(' ').next()?.parse::<u32>().ok());
        assert!(lessons >= Some(20), "{report}");
    }
}

#[test]
fn a_repair_keeps_what_is_only_in_the_log_and_what_was_forgotten() {
    let sandbox = filled();
    let export = sandbox.ok(&["export"]);
    sandbox.ok(&["forget", "--matching", "part7x", "--yes"]);
    sandbox.agent().fail("make", "error: the disk image is missing");
    let file = sandbox.data().join("memory.db");
    let mut bytes = fs::read(&file).unwrap();
    assert_lacks(&text(&bytes), &["disk image"]);
    bytes[..100].fill(0);
    write(&file, bytes);
    sandbox.pipe(&["doctor", "--repair"], "");
    assert!(sandbox.pipe(&["import", "-"], export).status.success());
    assert_eq!([sandbox.episodes("resolved").len(), sandbox.episodes("unsolved").len()], [39, 1]);
    assert_eq!(sandbox.json(&["guard", "verify"])["entries"], 1);
}

#[test]
fn lessons_that_are_learned_during_a_repair_are_kept() {
    let sandbox = filled();
    sandbox.database().execute_batch("UPDATE audit SET body = '{'").unwrap();
    let (mut repair, mut learned) = (sandbox.spawn(&["doctor", "--repair"]), 40);
    while repair.try_wait().unwrap().is_none() {
        let agent = sandbox.agent();
        agent.fail("go build", &format!("a.go:1:1: undefined: late{learned}x"));
        agent.edit("a.go", "x", &format!("var late{learned}x int"));
        agent.pass("go build", "");
        learned += 1;
    }
    sandbox.ok(&["doctor"]);
    assert_eq!(sandbox.episodes("resolved").len(), learned);
}

#[test]
fn an_unreadable_row_stops_nothing_and_is_reported() {
    for damage in [
        "UPDATE threads SET body = '{'",
        "UPDATE steps SET body = x'ff'",
        "UPDATE episodes SET body = json_remove(body, '$.diagnostics') WHERE outcome = 'unsolved'",
        "UPDATE facts SET sessions = 'many'",
        "UPDATE audit SET body = NULL",
        "UPDATE checkouts SET born = 'x'",
    ] {
        let sandbox = Sandbox::new();
        let agent = sandbox.agent();
        agent.pass("cargo test", "test result: ok");
        agent.before("rm -rf /");
        agent.fail("sh check.sh", PORT_ERROR);
        sandbox.database().execute_batch(damage).unwrap();
        agent.fix_python();
        sandbox.agent().fix_port();
        sandbox.ok(&["remember", "a note"]);
        assert_eq!(sandbox.episodes("resolved").len(), 2, "{damage}");
        // The damaged thread has been written anew.
        if !damage.contains("threads") {
            assert_has(&sandbox.fails(&["doctor"]), &["FAIL  store", "damaged record"]);
            assert_has(&sandbox.fails(&["doctor", "--repair"]), &["salvage 2 lessons, 1 note", "ok    store"]);
        }
    }
}

#[test]
fn a_live_step_never_overtakes_spooled_ones() {
    let sandbox = Sandbox::new();
    let (file, agent) = (sandbox.data().join("memory.db"), sandbox.agent());
    write(&file, "not a database, but long enough to be taken for one");
    let listing = |session: &str| {
        format!("{}\n", json!({"v": 1, "session": session, "type": "command", "command": "ls", "output": ""}))
    };
    sandbox.pipe(&["hook", "generic"], listing("other").repeat(600) + &listing(&agent.session).repeat(600));
    agent.fail("sh check.sh", PORT_ERROR);
    agent.edit("app.conf", "PORT=80", "PORT=8080");
    fs::remove_file(file).unwrap();
    agent.pass("sh check.sh", "ok");
    sandbox.ok(&["remember", "any command that writes drains the spool"]);
    assert_has(&sandbox.agent().fail("sh check.sh", PORT_ERROR), &["+ PORT=8080"]);
}

#[test]
fn steps_that_were_lost_are_reported() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["init"]);
    sandbox.agent().pass("ls", "");
    write(sandbox.data().join("spool"), "a file where the folder should be");
    let lock = sandbox.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let reply = sandbox.hook("claude", sandbox.agent().result("make", 0, "").to_string());
    assert_has(reply["systemMessage"].as_str().unwrap(), &["doctor"]);
    drop(lock);
    sandbox.ok(&["forget", "--matching", "nothing", "--yes"]);
    assert_has(&sandbox.fails(&["doctor"]), &["FAIL  lost steps", "onceburned learn"]);
    sandbox.ok(&["doctor", "--repair"]);
}

#[test]
fn a_copy_of_the_database_alone_is_whole() {
    let sandbox = Sandbox::new();
    let copied = || {
        let other = Sandbox::new();
        write(other.data().join("memory.db"), fs::read(sandbox.data().join("memory.db")).unwrap());
        other.ok(&["export", "--all"])
    };
    sandbox.agent().fix_port();
    assert_has(&copied(), &["PORT=8080"]);
    sandbox.ok(&["remember", "a note"]);
    assert_has(&copied(), &["a note"]);
    sandbox.agent().fail("make", "error: the disk image is missing");
    sandbox.agent().event("Stop");
    assert_has(&copied(), &["disk image"]);
}

#[test]
fn what_format_1_stored_is_redacted_again() {
    for by_hook in [true, false] {
        let sandbox = Sandbox::new();
        write(sandbox.data().join("memory.db"), fs::read(fixture("format-1/with-secrets.db")).unwrap());
        write(
            sandbox.data().join("spool/1.json"),
            json!({"work": {"task": {"After": {"text": "SSHPASS=not.real.9 a"}}}}).to_string(),
        );
        assert_has(&sandbox.stored(), &["not.real.1", "not.real.8"]);
        // A hook does only as much as it has time for.
        for _ in 0..if by_hook { 20 } else { 0 } {
            sandbox.agent().before("make");
        }
        if !by_hook {
            sandbox.ok(&["stats"]);
        }
        assert_lacks(&sandbox.stored(), &["not.real"]);
        let shown = sandbox.ok(&["export"]);
        assert_has(&shown, &["MYSQL_PWD: [REDACTED]", "the server refused [REDACTED] today", "token = lexer.current"]);
        assert_eq!([sandbox.episodes("resolved").len(), sandbox.episodes("unsolved").len()], [3, 2]);
        assert_has(&sandbox.ok(&["show"]), &["said to pass here (imported): build `make all`"]);
        assert_lacks(&sandbox.agent().start(), &["flushall"]);
        assert_eq!(sandbox.json(&["guard", "verify"])["entries"], 2);
    }
}

#[test]
fn what_a_repair_sets_aside_holds_no_labelled_secret_and_goes_when_it_is_forgotten() {
    let sandbox = Sandbox::new();
    let mut bytes = fs::read(fixture("format-1/with-secrets.db")).unwrap();
    bytes[..100].fill(0);
    write(sandbox.data().join("memory.db"), bytes);
    assert_has(&sandbox.ok(&["doctor", "--repair"]), &["salvage 3 lessons, 1 note", "set aside"]);
    assert_lacks(&sandbox.stored(), &["not.real"]);
    for (text, left) in [("nothing", 1), ("MIRROR", 0)] {
        sandbox.ok(&["forget", "--matching", text, "--yes"]);
        assert_eq!(
            fs::read_dir(sandbox.data())
                .unwrap()
                .flatten()
                .filter(|file| file.file_name().to_string_lossy().starts_with("ruined-"))
                .count(),
            left
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs bindfs"]
fn a_folder_that_may_be_shared_gets_no_write_ahead_log() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    let mode = || sandbox.database().query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0)).unwrap();
    assert_eq!(mode(), "wal");
    let mount = sandbox.home.join("mount");
    fs::create_dir(&mount).unwrap();
    let mut through = Sandbox::new();
    through.env.push(("ONCEBURNED_HOME", mount.display().to_string()));
    assert!(
        sandbox.program("bindfs").arg("--no-allow-other").args([&sandbox.data(), &mount]).status().unwrap().success()
    );
    let worked = std::panic::catch_unwind(|| {
        through.agent().fix_python();
        through.ok(&["forget", "--matching", "expected port", "--yes"]);
    });
    assert!(sandbox.program("fusermount").arg("-u").arg(&mount).status().unwrap().success() && worked.is_ok());
    assert_has(&sandbox.agent().fix_python(), &[".venv/bin/python"]);
    assert_eq!(mode(), "delete");
    assert_lacks(&sandbox.stored(), &["expected port"]);
}
