//! Autocorrect: what it changes, and above all what it leaves alone.

use serde_json::{Value, json};

use crate::sandbox::*;

/// On, and with nothing on the PATH but what a test puts there.
fn machine() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("PATH", sandbox.home.join("bin").to_string_lossy().into()));
    sandbox.ok(&["config", "set", "advice.autocorrect", "true"]);
    sandbox
}

fn teach(sandbox: &Sandbox, sessions: usize, old: &str, error: &str, new: &str) {
    for agent in (0..sessions).map(|_| sandbox.agent()) {
        agent.fail(old, error);
        agent.pass(new, "done");
    }
}

fn teach_python(sandbox: &Sandbox, sessions: usize) {
    teach(sandbox, sessions, "python report.py", "bash: python: command not found", "python3 report.py");
}

fn reply(agent: &Agent, command: &str) -> Value {
    let payload = agent.payload("PreToolUse.shell-exit-3", &[("/tool_input/command", json!(command))]);
    agent.sandbox.hook("claude", payload.to_string())
}

/// What runs.
fn run(agent: &Agent, command: &str) -> String {
    reply(agent, command)["hookSpecificOutput"]["updatedInput"]["command"].as_str().unwrap_or(command).into()
}

#[track_caller]
fn assert_left_alone(sandbox: &Sandbox, commands: &[&str]) {
    for command in commands {
        assert_eq!(run(&sandbox.agent(), command), *command);
    }
}

#[test]
fn both_are_told_and_it_is_on_record() {
    let sandbox = machine();
    teach_python(&sandbox, 2);
    let agent = sandbox.agent();
    let secret = ["ghp_", "q7Lm2Xv9Rt4Kp8Zw3Nb6Hc1Jd5Fg0Ys2AeUi"].concat();
    assert_left_alone(&sandbox, &[&format!("TOKEN={secret} python b.py")]);
    let reply = reply(&agent, "echo python  &&  python 'a b.py' 2>&1 | python -c \"print('python')\" # python");
    let output = &reply["hookSpecificOutput"];
    assert_eq!(
        output["updatedInput"]["command"],
        "echo python  &&  python3 'a b.py' 2>&1 | python3 -c \"print('python')\" # python"
    );
    assert!(
        output["permissionDecision"].is_null()
            && output["updatedInput"]["description"]
                == agent.payload("PreToolUse.shell-exit-3", &[])["tool_input"]["description"]
    );
    for told in [&output["additionalContext"], &reply["systemMessage"]] {
        assert_has(told.as_str().unwrap(), &["`python` is not on the PATH (#", "python3 'a b.py'"]);
    }
    assert_has(&sandbox.ok(&["guard", "audit"]), &["correct", "autocorrect", "→ echo python && python3"]);
    sandbox.ok(&["guard", "verify"]);
    assert_eq!(sandbox.json(&["stats"])["impact"]["corrections"], 1);
    assert_eq!(run(&agent, "DB_PASSWORD=hunter2x9 python b.py"), "DB_PASSWORD=hunter2x9 python3 b.py");
    assert_lacks(&sandbox.stored(), &["hunter2x9", &secret]);
}

#[test]
fn it_is_off_until_it_is_asked_for() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("PATH", "/nowhere".into()));
    teach_python(&sandbox, 2);
    sandbox.ok(&["init", "--autocorrect", "--dry-run"]);
    sandbox.ok(&["init"]);
    assert_left_alone(&sandbox, &["python a.py"]);
    assert_has(&sandbox.ok(&["init", "--autocorrect"]), &["autocorrect: is on"]);
    assert_eq!(run(&sandbox.agent(), "python a.py"), "python3 a.py");
}

#[test]
fn each_client_gets_it_in_its_own_form() {
    let sandbox = machine();
    teach_python(&sandbox, 2);
    let send = |client: &str, event: &str, tool: &str| {
        let payload = json!({
            "session_id": client, "conversation_id": client, "cwd": sandbox.project, "workspace_roots": [sandbox.project],
            "hook_event_name": event, "tool_name": tool, "tool_input": {"command": "python a.py"},
        });
        sandbox.hook(client, payload.to_string())
    };
    let codex = &send("codex", "PreToolUse", "Bash")["hookSpecificOutput"];
    assert_eq!(
        (&codex["updatedInput"]["command"], &codex["permissionDecision"]),
        (&json!("python3 a.py"), &json!("allow"))
    );
    assert_eq!(
        send("gemini", "BeforeTool", "run_shell_command")["hookSpecificOutput"]["tool_input"]["command"],
        "python3 a.py"
    );
    assert_eq!(send("cursor", "preToolUse", "Shell"), json!({}));
    let event = json!({"v": 1, "session": "s", "type": "before", "command": "python a.py"});
    assert_eq!(sandbox.hook("generic", event.to_string())["command"], "python3 a.py");
}

#[test]
fn the_new_form_must_have_passed_in_two_sessions_here() {
    let sandbox = machine();
    teach_python(&sandbox, 1);
    assert_left_alone(&sandbox, &["python a.py"]);
    sandbox.agent().pass("python3 other.py", "done");
    assert_eq!(run(&sandbox.agent(), "python a.py"), "python3 a.py");
    let other = sandbox.repository("code/other", "git@example.com:acme/other.git");
    assert_eq!(run(&sandbox.agent_in(&other), "python a.py"), "python a.py");

    let teammate = machine();
    write(teammate.home.join("lessons.jsonl"), sandbox.ok(&["export"]));
    teammate.ok(&["import", teammate.home.join("lessons.jsonl").to_str().unwrap()]);
    assert_left_alone(&teammate, &["python a.py"]);
}

#[test]
fn it_ends_when_the_old_form_may_work() {
    let sandbox = machine();
    teach_python(&sandbox, 2);
    assert_left_alone(
        &sandbox,
        &[
            "source .venv/bin/activate && python a.py",
            "PATH=env/bin python a.py",
            "uv run python a.py",
            "python a.py || echo none",
            "docker exec app python a.py",
            "ssh host python a.py",
            "cd /elsewhere && python a.py",
            "sh -c 'python a.py'",
            "python() { :; }; python a.py",
            "cat <<EOF\npython a.py\nEOF",
            "./setup.sh && python a.py",
            "tools=(python node)",
            "case $x in a|python) echo a;; esac",
            "(( python + 1 ))",
            "cd - && python a.py",
        ],
    );
    let program = sandbox.home.join(format!("bin/python{}", std::env::consts::EXE_SUFFIX));
    write(&program, "");
    assert_left_alone(&sandbox, &["python a.py"]);
    assert_lacks(&sandbox.agent().start(), &["python3"]);
    std::fs::remove_file(program).unwrap();
    assert_has(&sandbox.agent().start(), &["python3"]);
    sandbox.agent().pass("python b.py", "done");
    assert_left_alone(&sandbox, &["python a.py"]);
}

#[test]
fn a_correction_that_fails_is_not_made_again() {
    let sandbox = machine();
    teach_python(&sandbox, 2);
    let agent = sandbox.agent();
    agent.fail(
        &run(&agent, "python -m pytest"),
        "FAILED tests/test_a.py::test_sum - AssertionError: assert 3 == 4\n1 failed in 0.1s",
    );
    assert_eq!(run(&agent, "python a.py"), "python3 a.py", "a red test is no failure of the correction");
    agent.fail("python3 a.py", "/usr/bin/python3: No module named yaml");
    teach_python(&sandbox, 1);
    assert_left_alone(&sandbox, &["python a.py"]);
}

#[test]
fn only_changes_that_keep_the_meaning_are_made() {
    let missing = |program: &str| format!("zsh:1: command not found: {program}");
    let no_match = |word: &str| format!("zsh:1: no matches found: {word}");
    for (old, error, new, asked, runs) in [
        ("pytest a", missing("pytest"), "uv run pytest a", "pytest -k b", Some("uv run pytest -k b")),
        ("hk check", missing("hk"), "mise exec -- hk check", "hk fix", Some("mise exec -- hk fix")),
        (
            "docker-compose ps",
            missing("docker-compose"),
            "docker compose ps",
            "docker-compose logs",
            Some("docker compose logs"),
        ),
        ("ruff check", missing("ruff"), ".venv/bin/ruff check", "ruff check a.py", Some(".venv/bin/ruff check a.py")),
        (
            "npm run typecheck",
            "npm error Missing script: \"typecheck\"".into(),
            "npm run type-check",
            "npm run typecheck -- -p a",
            Some("npm run type-check -- -p a"),
        ),
        (
            "grep -r a --include=*.go .",
            no_match("--include=*.go"),
            "grep -r a --include='*.go' .",
            "grep -r b --include=*.ts .",
            Some("grep -r b --include='*.ts' ."),
        ),
        (
            "find . -name *.rs",
            no_match("*.rs"),
            "find . -name '*.rs'",
            "find src -name *.rs",
            Some("find src -name '*.rs'"),
        ),
        ("find . -name *.md", no_match("*.md"), "find . -name '*.md'", "find . -name *.md", None),
        ("mypy .", missing("mypy"), ".venv/bin/mypy .", "mypy .", None),
        ("timeout 9 make", missing("timeout"), "make", "timeout 9 make", None),
        ("timeout 9 make", missing("timeout"), "gtimeout 9 make", "timeout 9 make", None),
        (
            "make site --dry-run",
            "make: unrecognized option '--dry-run'".into(),
            "make site",
            "make site --dry-run",
            None,
        ),
        ("gh pr diff 7 --stat", "unknown flag: --stat".into(), "gh pr diff 7 --name-only", "gh pr diff 7 --stat", None),
        ("ldconfig -p", missing("ldconfig"), "sudo ldconfig -p", "ldconfig -p", None),
        ("psql -l", missing("psql"), "docker compose exec db psql -l", "psql -l", None),
        ("python2 a.py", missing("python2"), "python3 a.py", "python2 a.py", None),
        ("yarn install", missing("yarn"), "npm install", "yarn install", None),
        ("npm run test", "npm error Missing script: \"test\"".into(), "npm run test:unit", "npm run test", None),
    ] {
        let sandbox = machine();
        write(sandbox.project.join(".venv/bin/ruff"), "");
        write(sandbox.project.join("README.md"), "");
        teach(&sandbox, 2, old, &error, new);
        assert_eq!(run(&sandbox.agent(), asked), runs.unwrap_or(asked), "after {old} → {new}");
    }
}

#[test]
fn only_the_word_at_fault_is_changed() {
    let sandbox = machine();
    teach(&sandbox, 2, "npm build", "Unknown command: \"build\"", "npm run build");
    assert_eq!(run(&sandbox.agent(), "npm build -- --outDir build"), "npm run build -- --outDir build");
    teach(&sandbox, 2, "npm run typecheck", "npm error Missing script: \"typecheck\"", "npm run type-check");
    write(sandbox.project.join("sub/package.json"), r#"{"scripts": {"typecheck": "tsc"}}"#);
    teach(&sandbox, 2, "find . -name *.log", "zsh: no matches found: *.log", "find . -name '*.log'");
    teach(
        &sandbox,
        2,
        "grep -r x --include=*.go .",
        "zsh: no matches found: --include=*.go",
        "grep -r x --include='*.go' .",
    );
    assert_left_alone(
        &sandbox,
        &[
            "npm run-script build",
            "cd sub && npm run typecheck",
            "npm run typecheck -w sub",
            "npm --prefix ../q run typecheck",
            "echo a > a.log; find *.log",
            "grep y --include=<(ls) .",
        ],
    );
}

#[test]
fn two_cures_leave_the_choice_to_the_agent() {
    let sandbox = machine();
    teach_python(&sandbox, 2);
    teach(&sandbox, 2, "python a.py", "bash: python: command not found", "uv run python a.py");
    assert_left_alone(&sandbox, &["python a.py"]);
}

#[test]
fn a_cd_is_mended_only_where_it_cannot_succeed() {
    let sandbox = machine();
    let [web, api] = ["apps/web", "apps/api"].map(|folder| sandbox.project.join(folder));
    [&web, &api].iter().for_each(|folder| write(folder.join("package.json"), "{}"));
    let agent = sandbox.agent_in(&web);
    agent.fail("cd apps/web && pnpm lint", "(eval):cd:1: no such file or directory: apps/web");
    agent.pass("pnpm lint", "done");
    assert_eq!(run(&agent, "cd apps/web && pnpm test"), "cd apps/web && pnpm test");
    sandbox.agent_in(&web).pass("pnpm build", "done");
    assert_eq!(run(&agent, "cd apps/web && pnpm test"), "pnpm test");
    assert_has(
        &run(&sandbox.agent_in(&api), "cd apps/web; pnpm test"),
        &[web.components().collect::<std::path::PathBuf>().to_str().unwrap(), "; pnpm test"],
    );
    assert_left_alone(&sandbox, &["cd apps/web && pnpm test"]);
}

#[test]
fn nothing_that_the_guard_or_the_user_would_stop_is_touched() {
    let sandbox = machine();
    teach_python(&sandbox, 2);
    assert_left_alone(
        &sandbox,
        &["python manage.py flush", "python a.py && git reset --hard", "python a.py && git commit --no-verify"],
    );
    let (home, project) = (&sandbox.home, &sandbox.project);
    for (file, text) in [
        (home.join(".claude/settings.json"), r#"{"permissions": {"deny": [" Bash(python deploy.py:*)"]}}"#),
        (
            project.join(".claude/settings.local.json"),
            "\u{feff}{\"permissions\": {\"ask\": [\"Bash(python3 deploy*)\"]}} // mine\r\n",
        ),
        (home.join(".gemini/settings.json"), r#"{"tools": {"exclude": ["run_shell_command(python deploy.py)"]}}"#),
        (
            home.join(".gemini/policies/a.toml"),
            "[[rule]]\ncommandPrefix = ['rm', 'python deploy.py']\ndecision = 'ask_user'",
        ),
        (
            home.join(".codex/rules/a.rules"),
            "prefix_rule(pattern = [\"ls\"])\nprefix_rule(pattern = [\"deploy.py\"], decision = \"prompt\")",
        ),
    ] {
        write(&file, text);
        assert_left_alone(&sandbox, &["python deploy.py"]);
        assert_eq!(run(&sandbox.agent(), "python tools.py"), "python3 tools.py", "{text}");
        std::fs::remove_file(file).unwrap();
    }
    write(home.join(".claude/settings.json"), "{\"permissions\": {\"deny\": [");
    assert_left_alone(&sandbox, &["python tools.py"]);
}
