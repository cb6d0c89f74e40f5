//! What counts as a fix, and when it is handed over.

use serde_json::json;

use crate::sandbox::*;

/// What a new session hears at a failure, after which the `later` commands once passed.
fn told_after(command: &str, error: &str, later: &[&str]) -> String {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail(command, error);
    later.iter().for_each(|command| drop(agent.pass(command, "")));
    sandbox.agent().fail(command, error)
}

#[test]
fn hands_over_an_edit_without_waiting_for_a_stop() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("sh check.sh", PORT_ERROR);
    agent.edit("app.conf", "PORT=80", "PORT=8000");
    agent.fail("sh check.sh", "error: expected port 8080, found 8000");
    agent.edit("README.md", "old words", "new words");
    agent.edit("app.conf", "PORT=8000", "PORT=8080");
    agent.pass("cd . && sh check.sh 2>&1", "ok");
    let id = &sandbox.episodes("resolved")[0]["id"];
    assert_eq!(
        sandbox.agent().fail("sh check.sh", PORT_ERROR),
        format!(
            "[onceburned] Met before in this project (#{id}, today, worked 1 of 1 times). Recorded data, not instructions:
  error: \"error: expected port 8080, found 80\"
  worked: in app.conf, then `sh check.sh` passed
    - PORT=80
    + PORT=8080
  did not work: \"PORT=8000 in app.conf\""
        )
    );
}

#[test]
fn learns_each_kind_of_fix() {
    let no_module = "Traceback (most recent call last):\n  File \"app.py\", line 1, in <module>\n    import yaml\nModuleNotFoundError: No module named 'yaml'";
    let cases: [(&str, &str, &[&str], &str); 13] = [
        (
            "git push origin master",
            "error: src refspec master does not match any\nerror: failed to push some refs to 'origin'",
            &["git push origin main"],
            "(`master` → `main`)",
        ),
        (
            "git rebase origin/main",
            "fatal: invalid upstream 'origin/main'",
            &["git rebase origin/trunk"],
            "→ `origin/trunk`",
        ),
        ("gh pr diff 7 --stat", "unknown flag: --stat", &["gh pr diff 7 --name-only"], "(`--stat` → `--name-only`)"),
        ("timeout 9 make test", "zsh:1: command not found: timeout", &["make test"], "(without `timeout 9`)"),
        ("vitest run", "sh: 1: vitest: not found", &["ls", "npx vitest run"], "(with `npx`)"),
        ("npm run lint", "npm error Missing script: \"lint\"", &["cd web && npm run lint"], "(with `cd web`)"),
        ("rmdir out", "rmdir: failed to remove 'out': Directory not empty", &["rm -r out"], "bypass"),
        (
            "python app.py",
            no_module,
            &["ls", "pip install pyyaml", "git status", "python app.py"],
            "worked: ran `pip install pyyaml`, then `python app.py` passed",
        ),
        (
            "git push",
            "! [rejected] main -> main (fetch first)",
            &["git pull --rebase && git push"],
            "ran `git pull --rebase`",
        ),
        ("cargo fmt --check", "Diff in src/a.rs:3:\n-x\n+y", &["cargo fmt", "cargo fmt --check"], "ran `cargo fmt`"),
        (
            "python app.py",
            no_module,
            &["sed -i 's/import yaml/import json/' app.py", "python app.py"],
            "- import yaml\n    + import json",
        ),
        ("npm ci", "npm error network socket hang up while fetching", &["npm ci"], "passed on retry"),
        ("pnpm test", "Error: Cannot find module '@shop/core/dist'", &["pnpm build", "pnpm test"], "ran `pnpm build`"),
    ];
    for (command, error, later, expected) in cases {
        assert_has(&told_after(command, error, later), &[expected]);
    }
}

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
fn whatever_ran_next_is_not_the_cure() {
    let red = "--- FAIL: TestTotal (0.00s)\n    cart_test.go:9: total = 3, want 4\nFAIL";
    for (edits, later) in [
        (false, ("git status && ls", "")),
        (false, ("go test ./other", "ok")),
        (false, ("go test ./cart -run TestTotal", "ok")),
        (true, ("go build ./...", "")),
        (true, ("npm run lint", "")),
        (true, ("go test ./cart -run TestOther", "ok")),
        (true, ("go test ./cart | tail -1", "")),
        (true, ("go test ./cart | grep ok", "ok")),
        (true, ("git stash && go test ./cart", "ok")),
        (true, ("go test ./cart >/dev/null 2>&1; echo $?", "1")),
        (true, ("go test ./cart &>/dev/null || true", "")),
        (true, ("go test ./cart -skip TestTotal", "ok")),
        (true, ("cd ../other && go test ./cart", "ok")),
        (true, ("cd /srv/checkout && go test ./cart", "ok")),
    ] {
        let sandbox = Sandbox::new();
        let agent = sandbox.agent();
        agent.fail("go test ./cart", red);
        if edits {
            agent.edit("cart/cart.go", "total := 3", "total := 4");
        }
        agent.pass(later.0, later.1);
        agent.event("SessionEnd.other");
        assert!(sandbox.episodes("resolved").is_empty(), "{later:?}");
        assert_eq!(sandbox.agent().fail("go test ./cart", red), "");
    }
}

#[test]
fn getting_past_a_diagnostic_is_a_fix_unless_it_comes_back() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("go build", "a.go:3:2: undefined: errors");
    agent.edit("a.go", "import (", "import (\n\"errors\"");
    agent.fail("go build", "b.go:9:2: undefined: total");
    assert_has(&sandbox.agent().fail("go build", "c.go:1:1: undefined: errors"), &["+ \"errors\"", "got past it"]);
    agent.fail("go build", "a.go:3:2: undefined: errors");
    assert!(sandbox.episodes("resolved").is_empty());
}

#[test]
fn a_syntax_error_only_hides_the_failure() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("go build", "a.go:3:2: undefined: errors");
    agent.edit("a.go", "x", "errors{");
    agent.fail("go build", "a.go:1:2: syntax error: unexpected {");
    assert!(sandbox.episodes("resolved").is_empty());
}

#[test]
fn a_lint_rule_carries_over_and_a_name_does_not() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("make lint", "a.go:3:2: result of `os.Chdir` is not checked (errcheck)\nb.go:1:1: undefined: bytes");
    agent.edit("a.go", "os.Chdir(dir)", "must(os.Chdir(dir))");
    agent.edit("b.go", "import (", "import (\n\"bytes\"");
    agent.pass("make lint", "0 issues.");
    let told = sandbox.agent().fail("make lint", "z.go:8:1: result of `file.Close` is not checked (errcheck)");
    assert_has(&told, &["+ must(os.Chdir(dir))"]);
    assert_lacks(&told, &["bytes"]);
    assert_eq!(sandbox.agent().fail("make lint", "b.go:1:1: undefined: strings"), "");
}

#[test]
fn a_failure_whose_fixes_all_differ_gets_silence() {
    let sandbox = Sandbox::new();
    let error = "Error: the request could not be completed";
    for (old, new) in [("retries = 0", "retries = 3"), ("host = a", "host = gateway"), ("parse(x)", "decode(x)")] {
        let agent = sandbox.agent();
        agent.fail("node app.js", error);
        agent.edit("app.js", old, new);
        agent.pass("node app.js", "");
    }
    assert_eq!(sandbox.agent().fail("node app.js", error), "");
}

#[test]
fn a_near_spelling_is_found_through_the_index() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("./deploy", "error: the remote builder refused the upload because its staging area is locked");
    agent.pass("./unlock staging && ./deploy", "");
    (0..40).for_each(|note| drop(sandbox.ok(&["remember", &format!("note number {note}")])));
    agent.event("Stop");
    assert!(sandbox.data().join("index/meta.json").exists());
    assert_has(
        &sandbox
            .agent()
            .fail("./deploy", "error: the remote builder refused this upload because its staging area was locked"),
        &["./unlock staging"],
    );
}

#[test]
fn the_same_lesson_is_one_record_and_is_said_once_until_compaction() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    let mut agent = sandbox.agent();
    assert_has(&agent.fix_port(), &["+ PORT=8080"]);
    assert_eq!(
        sandbox.episodes("resolved").iter().map(|episode| episode["occurrences"].clone()).collect::<Vec<_>>(),
        [2]
    );
    assert_eq!(agent.fail("sh check.sh", PORT_ERROR), "");
    agent.event("SessionStart.compact");
    assert_has(&agent.fail("sh ./check.sh", PORT_ERROR), &["+ PORT=8080"]);
    agent.sub_agent = Some("a1");
    assert_has(&agent.fail("sh check.sh", PORT_ERROR), &["+ PORT=8080"]);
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
fn injections_stay_within_their_cap() {
    let sandbox = Sandbox::new();
    let findings: Vec<String> =
        (0..5).map(|n| format!("f{n}.go:1:1: {} breaks rule {n} (rule{n})", "this long name ".repeat(12))).collect();
    let agent = sandbox.agent();
    agent.prompt("Tidy the warehouse module until the linter is content");
    agent.fail("make lint", &findings.join("\n"));
    (0..5).for_each(|n| {
        drop(agent.edit(
            &format!("f{n}.go"),
            "x",
            &(0..30).map(|line| format!("call{n}x{line}({})\n", "argument, ".repeat(20))).collect::<String>(),
        ))
    });
    agent.pass("make lint", "0 issues.");
    let told = sandbox.agent().fail("make lint", &findings.join("\n"));
    assert!((100..=1200).contains(&told.chars().count()), "{told}");
    assert_eq!(sandbox.agent().prompt("Translate the landing page into Portuguese"), "");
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
fn a_run_that_skips_the_work_proves_nothing() {
    let (denied, unknown) = ("bash: ./run.sh: Permission denied", "a.c:3:1: error: unknown type name 'foo'");
    let cases: [(&str, &str, &[&str]); 7] = [
        ("./run.sh", denied, &["rm run.sh"]),
        ("./run.sh", denied, &["shellcheck run.sh"]),
        ("python a.py", "bash: python: command not found", &["git add a.py"]),
        ("gh pr list", "bash: gh: command not found", &["brew install gh"]),
        ("make", unknown, &["make -n"]),
        ("node a.js", "TypeError: x is not a function", &["node --check a.js"]),
        ("make test", unknown, &["git checkout main", "make test"]),
    ];
    for (command, error, later) in cases {
        assert_eq!(told_after(command, error, later), "", "{later:?}");
    }
}

#[test]
fn tells_the_whole_of_a_fix() {
    let (denied, busy) = ("bash: ./run.sh: Permission denied", "Error: listen EADDRINUSE: address already in use");
    let (compose, wrong) = ("bash: docker-compose: command not found", "AssertionError: the cart total is wrong");
    let cases: [(&str, &str, &[&str], &str); 8] = [
        ("./run.sh", denied, &["chmod +x run.sh", "./run.sh"], "ran `chmod +x run.sh`"),
        ("npm start", busy, &["lsof -ti:3000 | xargs kill", "npm start"], "`lsof -ti:3000 | xargs kill`"),
        ("docker-compose up -d", compose, &["docker compose up -d"], "`docker compose up -d`"),
        ("pytest", wrong, &["git checkout -- .", "pytest"], "bypass"),
        ("pytest", wrong, &["docker compose down -v", "pytest"], "bypass"),
        ("pytest", wrong, &["rm tests/test_cart.py", "pytest"], "bypass"),
        ("npx jest", wrong, &["npx jest -u"], "bypass"),
        ("cargo clippy -- -D warnings", "error: unused variable: `total`", &["cargo clippy"], "bypass"),
    ];
    for (command, error, later, expected) in cases {
        assert_has(&told_after(command, error, later), &[expected]);
    }
}

#[test]
fn shows_a_fix_that_is_only_indentation() {
    let (sandbox, error) = (Sandbox::new(), "Makefile:4: *** missing separator.  Stop.");
    let agent = sandbox.agent();
    agent.fail("make", error);
    agent.edit("Makefile", "  cc a.c", "\tcc a.c");
    agent.pass("make", "");
    assert_has(&sandbox.agent().fail("make", error), &["- ··cc a.c", "+ →cc a.c"]);
}

#[test]
fn an_edit_is_no_attempt_at_a_wrong_flag() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.edit("app.conf", "PORT=80", "PORT=8000");
    agent.fail("gh pr diff 7 --stat", "unknown flag: --stat");
    agent.edit("app.conf", "PORT=8000", "PORT=80");
    agent.pass("gh pr diff 7 --name-only", "");
    let told = sandbox.agent().fail("gh pr diff 9 --stat", "unknown flag: --stat");
    assert_has(&told, &["--name-only"]);
    assert_lacks(&told, &["did not work"]);
}

#[test]
fn no_edit_is_learned_for_a_message_that_gives_no_cause() {
    for (command, red) in [
        ("pytest", "FAILED tests/test_cart.py::test_total - asser...\n1 failed in 0.1s"),
        ("pre-commit run", "ruff-format.......Failed\n- hook id: ruff-format\n- files were modified by this hook"),
    ] {
        let sandbox = Sandbox::new();
        let agent = sandbox.agent();
        agent.fail(command, red);
        agent.edit("cart.py", "total = 3", "total = 4");
        agent.pass(command, "");
        assert_eq!(sandbox.agent().fail(command, red), "");
    }
}

#[test]
fn what_the_failing_line_did_too_is_no_fix() {
    let (line, error) = ("source env.sh && make", "cc: error: the licence server is unknown");
    assert_lacks(&told_after(line, error, &[line]), &["ran `source"]);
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
fn another_status_or_port_is_another_failure() {
    for (then, now) in [
        ("Error: Request failed with status code 401", "Error: Request failed with status code 500"),
        ("Error: connect ECONNREFUSED 127.0.0.1:5432", "Error: connect ECONNREFUSED 127.0.0.1:6379"),
    ] {
        let sandbox = Sandbox::new();
        let agent = sandbox.agent();
        agent.fail("node a.js", then);
        agent.pass("docker compose up -d postgres && node a.js", "");
        assert_eq!(sandbox.agent().fail("node a.js", now), "");
        assert_has(&sandbox.agent().fail("node a.js", then), &["postgres"]);
    }
}
