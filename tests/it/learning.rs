//! Learning and recall where more than events and advice must be looked at. The rest is in `fixtures/stories`.

use serde_json::json;

use crate::sandbox::*;

#[test]
fn keeps_only_what_differs_in_a_rewritten_here_document() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    let script = |open: &str| {
        format!(
            "cat > load.py <<'EOF'\nimport json\nrows = []\nfile = {open}\nrows += json.load(file)\nEOF\npython load.py"
        )
    };
    let error = "Traceback (most recent call last):\n  File \"load.py\", line 4, in <module>\n    rows += json.load(file)\nUnicodeDecodeError: 'ascii' codec can't decode byte";
    agent.fail(&script("open('a')"), error);
    agent.pass(&script("open('a', encoding='utf-8')"), "");
    let told = sandbox.agent().fail("python other.py", error);
    assert_has(&told, &["+ file = open('a', encoding='utf-8')"]);
    assert_lacks(&sandbox.stored(), &["import json"]);
}

#[test]
fn a_near_spelling_is_found_before_and_after_it_is_indexed() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("./deploy", "error: the remote builder refused the upload because its staging area is locked");
    agent.pass("./unlock staging && ./deploy", "");
    let again = "error: the remote builder refused this upload because its staging area was locked";
    for (notes, is_indexed) in [(0..50, false), (50..100, true)] {
        notes.for_each(|note| drop(sandbox.ok(&["remember", &format!("the remote builder has number {note}")])));
        agent.event("Stop");
        assert_eq!(sandbox.data().join("index/meta.json").exists(), is_indexed);
        assert_has(&sandbox.agent().fail("./deploy", again), &["./unlock staging"]);
    }
}

#[test]
fn one_call_delivered_twice_is_one_step_and_one_hint() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    let agent = sandbox.agent();
    let failure = agent.result("sh check.sh", 1, PORT_ERROR);
    (0..2).for_each(|_| drop(agent.prompt("Make the check pass")));
    assert_eq!([agent.send(&failure).is_empty(), agent.send(&failure).is_empty()], [false, true]);
    assert_eq!(sandbox.steps().len(), 5);
}

#[test]
fn memory_does_not_feed_on_itself() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    let advice = sandbox.agent().fix_port();
    let listing = sandbox.ok(&["search", "port"]);
    for _ in 0..5 {
        let agent = sandbox.agent();
        agent.fail("./replay.sh", &advice);
        agent.pass("onceburned search port | tail", &listing);
        agent.fail("onceburned show 99", "onceburned: there is no record #99");
    }
    assert_eq!((sandbox.episodes("resolved").len(), sandbox.episodes("unsolved").len()), (1, 0));
}

#[test]
fn a_fix_whose_file_is_gone_is_marked() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    std::fs::remove_file(sandbox.project.join("app.conf")).unwrap();
    assert_has(&sandbox.agent().fail("sh check.sh", PORT_ERROR), &["app.conf (this file is gone)"]);
}

#[test]
fn explain_gives_the_very_text_or_the_reason() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    let agent = sandbox.agent();
    let failure = agent.result("sh check.sh", 1, PORT_ERROR);
    let answer = sandbox.explain("claude", &failure);
    let factors = answer["candidates"][0]["factors"].as_object().unwrap();
    assert_eq!(
        factors.keys().take(8).collect::<Vec<_>>(),
        ["match", "decay", "importance", "outcome", "reuse", "project", "language", "folder"]
    );
    assert_eq!(answer["advice"], agent.send(&failure));
    let again = sandbox.explain("claude", &failure);
    assert_eq!(
        (&again["advice"], &again["candidates"][0]["reason"]),
        (&json!(null), &json!("this agent knows it already"))
    );
}

#[test]
fn text_without_spaces_is_matched_and_found() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("./build.sh", "エラー: 設定ファイルが見つかりません");
    agent.pass("cp app.sample app.conf && ./build.sh", "");
    assert_has(
        &sandbox.agent().fail("./build.sh", "エラー: 設定ファイルが見つかりません"),
        &["cp app.sample app.conf"],
    );
    assert_eq!(sandbox.agent().fail("./build.sh", "错误：数据库连接失败"), "");
    assert_has(&sandbox.ok(&["search", "設定ファイル"]), &["見つかりません"]);
}

#[test]
fn worktrees_clones_and_renamed_remotes_are_one_project() {
    let sandbox = Sandbox::new();
    let (worktree, admin) = (sandbox.home.join("trees/fix"), sandbox.project.join(".git/worktrees/fix"));
    write(admin.join("commondir"), "../..\n");
    write(worktree.join(".git"), format!("gitdir: {}\n", admin.display()));
    sandbox.agent_in(&worktree).fix_port();
    std::fs::remove_dir_all(worktree).unwrap();
    let is_told =
        |folder: &std::path::Path| sandbox.agent_in(folder).fail("sh check.sh", PORT_ERROR).contains("in app.conf");
    assert!(is_told(&sandbox.project.join("deep/folder")));
    assert!(is_told(&sandbox.repository("clone", "https://example.com/acme/shop")));
    assert!(is_told(&sandbox.repository("code/shop", "git@example.com:acme/store.git")));
}

#[test]
fn a_project_keeps_its_memory_when_it_gets_a_remote() {
    let sandbox = Sandbox::new();
    let fresh = sandbox.home.join("fresh");
    write(fresh.join(".git/config"), "");
    sandbox.agent_in(&fresh).fix_port();
    sandbox.agent().fix_python();
    sandbox.repository("fresh", "git@example.com:acme/shop.git");
    assert_has(&sandbox.agent_in(&fresh).fix_python(), &[".venv/bin/python"]);
    assert_has(&sandbox.agent().fail("sh check.sh", PORT_ERROR), &["+ PORT=8080"]);
}

#[test]
fn only_a_change_of_flags_crosses_to_another_project() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.prompt("Prepare the Falcon launch pricing");
    agent.fix_port();
    agent.fix_python();
    agent.fail("gh pr diff falcon-branch --stat", "unknown flag: --stat");
    agent.pass("gh pr diff falcon-branch --name-only", "");
    let other = sandbox.agent_in(&sandbox.repository("elsewhere/shop", "git@example.com:rival/shop.git"));
    assert_eq!(other.prompt("Prepare the Falcon launch pricing") + &other.fix_port() + &other.fix_python(), "");
    let told = other.fail("gh pr diff 3 --stat", "unknown flag: --stat");
    assert_has(&told, &["another project", "`--stat` → `--name-only`"]);
    assert_lacks(&told.to_lowercase(), &["falcon", "acme", "unknown flag"]);
}

#[test]
fn a_line_without_a_program_is_a_step_like_any_other() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("vitest run", "bash: line 1: vitest: command not found");
    agent.pass("npx vitest run", "");
    assert_eq!(sandbox.agent().fail("V=$(jq .a f.json)", "bash: line 1: jq: command not found"), "");
    assert_eq!(sandbox.steps().len(), 3);
}

#[test]
fn a_prompt_is_not_told_of_an_edit_to_a_file_that_is_gone() {
    let (sandbox, error) = (Sandbox::new(), "NameError: name 'basket_total' is not defined");
    let (agent, script) = (sandbox.agent(), sandbox.project.join("probe.py"));
    agent
        .fail("python3 probe.py", &format!("Traceback (most recent call last):\n  File \"probe.py\", line 1\n{error}"));
    agent.edit("probe.py", "import os", "from shop import basket_total");
    agent.pass("python3 probe.py", "3");
    let prompt = format!("The checkout page shows {error} since the last release");
    write(&script, "");
    assert_has(&sandbox.agent().prompt(&prompt), &["+ from shop import basket_total"]);
    std::fs::remove_file(script).unwrap();
    assert_eq!(sandbox.agent().prompt(&prompt), "");
}
