//! The commands that people run.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::sandbox::*;

#[test]
fn every_report_works_on_an_empty_store_and_creates_none() {
    let sandbox = Sandbox::new();
    for command in [
        "show",
        "show --all",
        "show --file a",
        "search x",
        "stats",
        "explain",
        "explain a b c",
        "timeline",
        "handoff",
        "statusline",
        "guard rules",
        "guard trust",
        "guard audit",
        "guard verify",
        "config list",
        "learn --dry-run",
    ] {
        let arguments: Vec<&str> = command.split(' ').collect();
        assert!(!sandbox.ok(&arguments).trim().is_empty() && !sandbox.json(&arguments).is_null(), "{command}");
    }
    assert!(!sandbox.data().exists());
}

#[test]
fn help_lists_every_command() {
    let sandbox = Sandbox::new();
    let (help, completions) = (sandbox.ok(&["--help"]), sandbox.ok(&["completions", "bash"]));
    let commands = completions
        .lines()
        .filter_map(|line| line.trim().strip_prefix("onceburned,")?.strip_suffix(')'))
        .filter(|name| *name != "help");
    let commands: Vec<&str> = commands.collect();
    assert!(commands.len() > 15);
    assert_has(&help, &commands);
    assert_has(include_str!("../../docs/commands.md"), &commands);
}

#[test]
fn any_text_is_a_valid_query() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    sandbox.agent().fix_python();
    for query in ["error: (expected \"port", "port AND [8080 TO *]^", "app.conf'; DROP TABLE episodes; --", "PORTS"] {
        assert_eq!(
            sandbox.json(&["search", query])[0]["diagnostics"][0]["text"],
            "error: expected port 8080, found 80",
            "{query}"
        );
    }
    for query in ["", "*", "数据库", "unrelated"] {
        assert_eq!(sandbox.json(&["search", query]), json!([]));
    }
    assert_has(&sandbox.ok(&["search", "-m pytest"]), &[".venv"]);
    assert_has(&sandbox.fails(&["search", &"x ".repeat(9000)]), &["16 KB"]);
}

#[test]
fn show_gives_a_record_with_its_evidence() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.prompt("Make the port check pass");
    agent.fix_port();
    let id = format!("#{}", sandbox.episodes("resolved")[0]["id"]);
    assert_has(
        &sandbox.ok(&["show"]),
        &[&id, "Lessons", "today", "expected port 8080", "→ write `PORT=8080` in app.conf"],
    );
    assert_has(
        &sandbox.ok(&["show", &id]),
        &["Make the port check pass", "`sh check.sh`", "+ PORT=8080", "1 time in 1 session"],
    );
    assert_has(&sandbox.ok(&["show", "--file", "./app.conf"]), &[&id]);
    assert_has(&sandbox.ok(&["show", "--file", "other.conf"]), &["Nothing"]);
}

#[test]
fn a_note_is_searchable_and_in_the_briefing() {
    let sandbox = Sandbox::new();
    (0..2).for_each(|_| drop(sandbox.ok(&["remember", "staging", "needs the VPN\x1b[2J"])));
    assert_eq!(sandbox.json(&["search", "vpn"]).as_array().unwrap().len(), 1);
    assert_has(&sandbox.agent().start(), &["note: \"staging needs the VPN\""]);
    assert_has(&sandbox.fails(&["remember", &"x".repeat(1001)]), &["at most 1000"]);
}

#[test]
fn handoff_says_what_is_fresh_and_what_is_open() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.prompt("Add a discount field to the invoice");
    agent.pass("cargo clippy", "");
    agent.fail("python3 report.py", "ModuleNotFoundError: No module named 'shop'");
    agent.pass("PYTHONPATH=src python3 report.py", "");
    assert_lacks(&sandbox.ok(&["handoff"]), &["fail"]);
    agent.fail("sh check.sh", PORT_ERROR);
    agent.edit("app.conf", "PORT=80", "PORT=8000");
    agent.fail("sh check.sh", PORT_ERROR);
    assert_has(
        &sandbox.ok(&["handoff"]),
        &[
            "discount field",
            "`app.conf`",
            "`cargo clippy` passed (stale",
            "`sh check.sh` failed (fresh)",
            "tried: \"PORT=8000 in app.conf\"",
        ],
    );
    agent.edit(sandbox.home.join("other-checkout/app.conf").to_str().unwrap(), "PORT=80", "PORT=81");
    assert_lacks(&sandbox.ok(&["handoff"]), &["(fresh)"]);
}

#[test]
fn timeline_follows_without_blocking_a_hook() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.pass("make first", "");
    let mut follower = sandbox.spawn(&["timeline", "--follow"]);
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_has(&lines.next().unwrap(), &["claude", "make first"]);
    agent.pass("make second", "");
    assert_has(&lines.next().unwrap(), &["make second"]);
    drop(lines);
    agent.pass("make third", "");
    let output = follower.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "a closed pipe ends it quietly");
    assert_eq!(sandbox.json(&["timeline", "--client", "codex"]), json!([]));
}

#[test]
fn config_keeps_comments_and_names_a_wrong_line() {
    let sandbox = Sandbox::new();
    let file = sandbox.data().join("config.toml");
    sandbox.ok(&["config", "set", "guard.protect", "a/*, b"]);
    assert_eq!(sandbox.json(&["config", "get", "guard.protect"]), json!(["a/*", "b"]));
    assert_has(&std::fs::read_to_string(&file).unwrap(), &["# Folders that are never recorded"]);
    assert_has(&sandbox.fails(&["config", "set", "guard.enabled", "maybe"]), &["true or false"]);
    assert_has(&sandbox.fails(&["config", "get", "guard.nope"]), &["guard.enabled"]);

    write(&file, "\u{feff}# mine\r\n\r\n[guard]\r\nenabled = \"yes\" # why");
    assert_has(&sandbox.fails(&["config", "list"]), &["config.toml, line 4"]);
    sandbox.ok(&["config", "set", "guard.enabled", "true"]);
    assert_has(&std::fs::read_to_string(&file).unwrap(), &["# mine", "enabled = true # why"]);
    write(&file, "[privacy]\nexcerps = false\n");
    assert_has(&sandbox.fails(&["show"]), &["line 2", "excerps"]);
}

#[test]
fn statusline_takes_the_folder_from_the_payload() {
    let sandbox = Sandbox::new();
    let other = sandbox.repository("other", "x:y");
    sandbox.agent_in(&other).fix_port();
    let mut payload = payload("claude/statusline");
    payload["cwd"] = json!(other);
    assert_has(&text(&sandbox.pipe(&["statusline"], payload.to_string()).stdout), &["1 fixed"]);
}

#[cfg(feature = "mcp")]
#[test]
fn the_mcp_tools_answer_and_change_nothing() {
    use std::io::Write;
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    let before = sandbox.ok(&["export"]);
    let mut server = sandbox.spawn(&["mcp"]);
    let (mut input, mut lines) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut ask = |method: &str, params| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})).unwrap();
        lines.next().unwrap().unwrap()
    };
    ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}),
    );
    assert_eq!(ask("tools/list", json!({})).matches("\"readOnlyHint\":true").count(), 4);
    for (name, arguments, expected) in [
        ("search", json!({"query": "port"}), "+ PORT=8080"),
        ("fix_for_error", json!({"error": PORT_ERROR}), "Met before"),
        ("project_context", json!({}), "`sh check.sh` passed"),
        ("timeline", json!({}), "edit app.conf"),
    ] {
        assert_has(&ask("tools/call", json!({"name": name, "arguments": arguments})), &[expected]);
    }
    drop(input);
    assert!(server.wait().unwrap().success());
    assert_eq!(sandbox.ok(&["export"]), before);
}
