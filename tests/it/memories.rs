//! Facts, rules, prevention, the watchdog and feedback.

use serde_json::json;

use crate::sandbox::*;

#[test]
fn a_lesson_is_in_every_briefing() {
    let sandbox = Sandbox::new();
    write(sandbox.project.join("pyproject.toml"), "");
    assert_eq!(sandbox.agent().start(), "");
    for agent in [sandbox.agent(), sandbox.agent()] {
        agent.edit("src/shop/cart.py", "a", "b");
        agent.fix_python();
    }
    let mut agent = sandbox.agent();
    let briefing = agent.start();
    assert_has(
        &briefing,
        &["test `.venv/bin/python -m pytest`", "`python` is not on the PATH; use `.venv/bin/python`"],
    );
    let layout = ["stack: Python", "edits go to .py", "src/shop"];
    assert_lacks(&briefing, &layout);
    assert_has(&sandbox.ok(&["show"]), &layout);
    assert!(briefing.chars().count() <= 600);
    assert_eq!(agent.start(), "", "delivered twice");
    assert_eq!(agent.event("SessionStart.compact"), briefing);
    agent.sub_agent = Some("a1");
    assert_eq!(agent.event("SubagentStart"), briefing);
    assert_has(&agent.fix_python(), &["Met before"]);
    assert_eq!(sandbox.json(&["show"])["rules"][0]["label"], "medium confidence");

    sandbox.ok(&["forget", &sandbox.episodes("resolved")[0]["id"].to_string()]);
    assert_lacks(&sandbox.agent().start(), &["PATH"]);
}

#[test]
fn a_contradicted_rule_loses_confidence() {
    let sandbox = Sandbox::new();
    (0..2).for_each(|_| drop(sandbox.agent().fix_python()));
    let confidence = || sandbox.episodes("resolved")[0]["confidence"].as_f64().unwrap();
    assert!(confidence() > 0.5);
    sandbox.agent().pass("python -m pytest", "3 passed");
    assert!(confidence() < 0.5);
    assert_lacks(&sandbox.agent().start(), &["PATH"]);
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
    assert_eq!(
        ["repeats_met", "repeats_answered", "steps_at_first"].map(|figure| stats["impact"][figure].clone()),
        [3, 2, 2]
    );
    assert_eq!((&stats["learning"]["rules"], &stats["learning"]["episodes_a_week"][7]), (&json!(1), &json!(3)));
    assert_has(
        &sandbox.ok(&["stats"]),
        &["Most reused fix", ".venv/bin/python", "error: the disk image is missing  2×", "▁█"],
    );
}
