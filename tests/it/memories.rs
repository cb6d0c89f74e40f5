//! Facts, rules, prevention, the watchdog and feedback.

use serde_json::json;

use crate::sandbox::*;

#[test]
fn a_lesson_of_two_sessions_is_in_every_briefing() {
    let sandbox = Sandbox::new();
    write(sandbox.project.join("pyproject.toml"), "");
    for _ in 0..2 {
        let agent = sandbox.agent();
        assert_eq!(agent.start(), "");
        agent.edit("src/shop/cart.py", "a", "b");
        agent.fix_python();
    }
    let mut agent = sandbox.agent();
    let briefing = agent.start();
    assert_has(
        &briefing,
        &[
            "test `.venv/bin/python -m pytest`",
            "`python -m pytest` fails",
            "(emerging pattern)",
            "stack: Python",
            ".py",
            "src/shop",
        ],
    );
    assert!(briefing.chars().count() <= 600);
    assert_eq!(agent.start(), "", "delivered twice");
    assert_eq!(agent.event("SessionStart.compact"), briefing);
    agent.sub_agent = Some("a1");
    assert_eq!(agent.event("SubagentStart"), briefing);
    assert_has(&agent.fix_python(), &["Met before"]);
    assert_eq!(sandbox.json(&["show"])["rules"][0]["label"], "medium confidence");

    sandbox.ok(&["forget", &sandbox.episodes("resolved")[0]["id"].to_string()]);
    assert_lacks(&sandbox.agent().start(), &["fails"]);
}

#[test]
fn a_rule_says_what_holds_for_any_task() {
    for (command, error, worked, rule) in [
        (
            "gh pr diff 7 --stat",
            "unknown flag: --stat",
            "gh pr diff 7 --name-only",
            Some("`gh pr diff` fails with \"unknown flag: --stat\"; it works with `--name-only` in place of `--stat`"),
        ),
        (
            "npm run lint",
            "npm error Missing script: \"lint\"",
            "cd web && npm run lint",
            Some("it works after `cd web`"),
        ),
        (
            "grep -rn 'class Cart' --include=*.cs",
            "zsh: no matches found: --include=*.cs",
            "grep -rn 'class Cart ' --include='*.cs'",
            Some("with `--include='*.cs'` in place of `--include=*.cs`"),
        ),
        ("cd api && go vet", "bash: line 1: cd: api: No such file or directory", "go vet", None),
    ] {
        let sandbox = Sandbox::new();
        for agent in [sandbox.agent(), sandbox.agent()] {
            agent.fail(command, error);
            agent.pass(worked, "");
        }
        assert_eq!(sandbox.episodes("resolved").len(), 1);
        let briefing = sandbox.agent().start();
        match rule {
            Some(rule) => assert_has(&briefing, &[rule]),
            None => assert_lacks(&briefing, &["fails"]),
        }
    }
}

#[test]
fn a_contradicted_rule_loses_confidence() {
    let sandbox = Sandbox::new();
    (0..2).for_each(|_| drop(sandbox.agent().fix_python()));
    let confidence = || sandbox.episodes("resolved")[0]["confidence"].as_f64().unwrap();
    assert!(confidence() > 0.5);
    sandbox.agent().pass("python -m pytest", "3 passed");
    assert!(confidence() < 0.5);
    assert_lacks(&sandbox.agent().start(), &["fails"]);
}

#[test]
fn a_bypass_is_marked_comes_last_and_is_never_a_rule() {
    let sandbox = Sandbox::new();
    let error = "a.py:3:1: E722 Do not use bare `except`";
    for new in ["except:  # noqa: E722", "except:  # noqa: E722", "except:  # noqa: E722", "except OSError:"] {
        let agent = sandbox.agent();
        agent.fail("ruff check", error);
        agent.edit("a.py", "except:", new);
        agent.pass("ruff check", "All checks passed!");
        agent.fail("git commit -m x", "error: the commit hook rejected this change");
        agent.pass("git commit --no-verify -m x", "");
    }
    let told = sandbox.agent().fail("ruff check", error);
    assert!(told.find("except OSError").unwrap() < told.find("bypass").unwrap(), "{told}");
    assert_eq!(sandbox.json(&["show"])["rules"], json!([]));
    assert_lacks(&sandbox.agent().start(), &["noqa", "no-verify"]);
}

#[test]
fn a_task_is_recalled_at_a_prompt_like_it() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.prompt("Add a discount field to the invoice export");
    agent.edit("src/invoice.rs", "a", "b");
    agent.pass("cargo test", "test result: ok. 1 passed");
    agent.prompt("Rename the warehouse stock columns");
    agent.edit("src/stock.rs", "a", "b");
    agent.event("Stop");
    assert_eq!(sandbox.episodes("task").len(), 1);
    assert_has(
        &sandbox.agent().prompt("add a currency field to the invoice export"),
        &["src/invoice.rs", "`cargo test` passed"],
    );
    assert_eq!(sandbox.agent().prompt("export the customer list"), "");
}

#[test]
fn a_prompt_that_quotes_an_error_gets_its_fix() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    assert_has(&sandbox.agent().prompt("CI says error: expected port 8080, found 80. Why?"), &["+ PORT=8080"]);
}

#[test]
fn a_hanging_command_is_refused_once() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        let agent = sandbox.agent();
        assert_eq!(agent.before("npx vitest"), "");
        agent.hang("npx vitest");
        agent.pass("npx vitest --run", "2 passed");
    }
    let agent = sandbox.agent();
    assert_eq!(agent.before("npx vitest --run") + &agent.before("npx jest") + &agent.before("echo npx vitest"), "");
    assert_has(&agent.before("npx vitest 2>&1 | tail"), &["Not run", "`npx vitest --run`"]);
    assert_eq!(agent.before("npx vitest"), "");
    agent.pass("npx vitest --run", "2 passed");
    assert_eq!(sandbox.json(&["stats"])["impact"]["errors_avoided"], 1);

    sandbox.agent().pass("npx vitest", "2 passed");
    assert_eq!(sandbox.agent().before("npx vitest"), "", "it has worked since");
}

#[test]
fn a_slow_red_suite_and_a_cheap_failure_are_never_refused() {
    let sandbox = Sandbox::new();
    for _ in 0..3 {
        let agent = sandbox.agent();
        let mut slow = agent.result("pytest", 1, "E   assert 3 == 4\n1 failed");
        slow["duration_ms"] = json!(90_000);
        agent.send(&slow);
        agent.pass("TZ=UTC pytest", "1 passed");
        agent.fix_python();
    }
    assert_eq!(sandbox.agent().before("pytest") + &sandbox.agent().before("python -m pytest"), "");
}

#[test]
fn an_edit_that_was_undone_twice_is_warned_of() {
    let (old, new) = ("export function getUser(id: number) {", "export function getUser(id: string) {");
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        let agent = sandbox.agent();
        assert_eq!(agent.edit("src/users.ts", old, new), "");
        agent.fail("npm run build", "src/admin.ts(3,9): error TS2345: Argument of type 'number' is not assignable to parameter of type 'string'.");
        agent.edit("src/users.ts", new, old);
        agent.edit("src/api.ts", "getUser(id)", "getUser(Number(id))");
        agent.pass("npm run build", "");
    }
    let agent = sandbox.agent();
    assert_eq!(agent.edit("src/users.ts", "let a = 1", "let a = 2"), "");
    let warning = agent.edit("src/users.ts", old, "export function getUser(id: string | number) {");
    assert_has(&warning, &["changing the signature of getUser in src/users.ts", "TS2345", "worked: "]);
    assert_eq!(agent.edit("src/users.ts", old, new), "");
}

#[test]
fn the_watchdog_notes_loops_and_leaves_progress_alone() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    for round in 0..10 {
        assert_eq!(
            agent.fail("cargo build", &format!("error[E0425]: cannot find value `name{round}x`\n --> src/a.rs:1:1")),
            ""
        );
        assert_eq!(agent.edit("src/a.rs", &format!("name{round}x"), &format!("self.field{round}")), "");
    }
    let agent = sandbox.agent();
    let round = |old: &str, new: &str| agent.edit("app.conf", old, new) + &agent.fail("sh check.sh", PORT_ERROR);
    assert_eq!(agent.fail("sh check.sh", PORT_ERROR) + &round("HOST=a", "HOST=b"), "");
    assert_has(&round("HOST=b", "HOST=c"), &["3 times in a row", "HOST=b", "HOST=c"]);
    assert_eq!(round("HOST=c", "HOST=d"), "");

    let agent = sandbox.agent();
    agent.fail("make", "error: the pool size is out of range");
    agent.edit("pool.conf", "SIZE=1", "SIZE=900");
    agent.fail("make", "error: the pool size is out of range");
    assert_has(&agent.edit("pool.conf", "SIZE=900", "SIZE=1"), &["brings back a version of pool.conf"]);
}

#[test]
fn feedback_is_counted_apart_and_retires_bad_advice() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    sandbox.agent().fail("sh check.sh", PORT_ERROR);
    for _ in 0..2 {
        let agent = sandbox.agent();
        assert_has(&agent.fail("sh check.sh", PORT_ERROR), &["+ PORT=8080"]);
        agent.edit("app.conf", "PORT=80", "PORT=8080");
        agent.fail("sh check.sh", PORT_ERROR);
    }
    assert_lacks(&sandbox.agent().fail("sh check.sh", PORT_ERROR), &["worked:", "+ PORT=8080"]);
    let feedback = &sandbox.episodes("resolved")[0]["feedback"];
    assert_eq!(["shown", "followed", "helped", "misled"].map(|count| feedback[count].clone()), [3, 2, 0, 2]);
}

#[test]
fn stats_count_only_what_was_seen() {
    let sandbox = Sandbox::new();
    (0..2).for_each(|_| drop(sandbox.agent().fix_python()));
    let told = sandbox.agent().fail("python -m pytest", "bash: python: command not found");
    (0..2).for_each(|_| drop(sandbox.agent().fail("make", "error: the disk image is missing")));
    let stats = sandbox.json(&["stats"]);
    assert_eq!(
        ["errors_avoided", "fixes_reused", "sessions_with_memory", "shown"]
            .map(|figure| stats["impact"][figure].clone()),
        [0, 1, 2, 2]
    );
    assert_eq!(stats["impact"]["characters"], 2 * (told.chars().count() + 1));
    assert_eq!((&stats["learning"]["rules"], &stats["learning"]["episodes_a_week"][7]), (&json!(1), &json!(3)));
    assert_has(
        &sandbox.ok(&["stats"]),
        &["Most reused fix", ".venv/bin/python", "2 times  error: the disk image is missing", "▁█"],
    );
}

#[test]
fn refuses_only_the_form_that_hung() {
    for (hangs, works) in [("npm test", "npm test -- --watchAll=false"), ("npx vitest", "npx vitest run")] {
        let sandbox = Sandbox::new();
        for agent in [sandbox.agent(), sandbox.agent()] {
            agent.hang(hangs);
            agent.pass(works, "Tests 5 passed (5)");
        }
        assert_has(&sandbox.agent().start(), &[&format!("test `{works}`")]);
        assert_eq!(sandbox.agent().before(&format!("CI=true {hangs}")), "");
        assert_eq!(sandbox.agent().before(&format!("cd other && {hangs}")), "");
        assert_has(&sandbox.agent().before(hangs), &["Not run", works]);
    }
}
