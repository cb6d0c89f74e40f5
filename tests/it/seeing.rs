//! Telling failure from success, and finding the line that says why.

use serde::Deserialize;
use serde_json::json;

use crate::sandbox::*;

#[derive(Deserialize)]
struct Recording {
    run: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    command: String,
    exit: i32,
    failed: bool,
    cause: Option<String>,
    /// A line that looks like one.
    not_cause: Option<String>,
    output: String,
    /// Why the verdict is known to be wrong.
    misjudged: Option<String>,
}

#[test]
fn judges_the_output_of_real_toolchains() {
    let sandbox = Sandbox::new();
    let words = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty() && word.parse::<u32>().is_err())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let mut count = 0;
    for file in std::fs::read_dir(fixture("output")).unwrap() {
        for run in toml::from_str::<Recording>(&std::fs::read_to_string(file.unwrap().path()).unwrap()).unwrap().run {
            let answer = sandbox.explain("claude", &sandbox.agent().result(&run.command, run.exit, &run.output));
            assert_eq!(answer["failed"], run.failed != run.misjudged.is_some(), "{}\n{}", run.command, run.output);
            if let Some(cause) = run.cause.filter(|_| run.misjudged.is_none()) {
                assert_has(&words(answer["error"].as_str().unwrap()), &[&words(&cause)]);
            }
            if let Some(chatter) = run.not_cause {
                assert_lacks(answer["error"].as_str().unwrap(), &[&chatter]);
            }
            count += 1;
        }
    }
    assert!(count > 200);
    assert!(!sandbox.data().exists(), "explain records nothing");
}

#[test]
fn a_pipe_hides_neither_the_failure_nor_proves_the_fix() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    let red = "---- adds stdout ----\nthread 'adds' panicked at src/lib.rs:9:5:\nassertion `left == right` failed\n  left: 0\n right: 4\n\ntest result: FAILED. 0 passed; 1 failed";
    agent.pass("cargo test 2>&1 | tail -20", red);
    agent.edit("src/lib.rs", "a - b", "b - a");
    agent.pass("cargo test 2>&1 | tail -20", red);
    assert!(sandbox.episodes("resolved").is_empty());
    agent.edit("src/lib.rs", "b - a", "a + b");
    agent.pass("cargo test 2>&1 | tail -20", "test adds ... ok\n\ntest result: ok. 1 passed; 0 failed");
    assert_has(
        &sandbox.agent().pass("cargo test 2>&1 | tail -20", red),
        &["- a - b", "+ a + b", "did not work: \"b - a in src/lib.rs\""],
    );
}

#[test]
fn an_unfinished_call_proves_nothing() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.event("UserPromptSubmit.background-failed");
    agent.fail("sh check.sh", PORT_ERROR);
    agent.edit("app.conf", "PORT=80", "PORT=8080");
    agent.hang("sh check.sh");
    agent.send(&agent.payload("PostToolUse.shell-background", &[("/tool_input/command", json!("sh check.sh"))]));
    agent.pass("sh check.sh &", "");
    let [lesson] = &sandbox.episodes("resolved")[..] else { panic!("only the hang was got round") };
    assert!(lesson["diagnostics"][0]["cause"] == "timeout" && lesson["fix"]["instead"] == true);
    assert_lacks(&sandbox.stored(), &["task-notification"]);
}

#[test]
fn error_words_in_healthy_output_are_no_failure() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    for (command, output) in [
        ("cat build.log", "error: cannot find crate\nFAILED"),
        ("cat build.log | tail -3", "src/a.c:1:2: error: expected ';'\nmake: *** [all] Error 1"),
        ("grep -rn error src", "src/a.rs:3: return Err(\"error: no such file\");"),
        ("git diff", "+    panic!(\"fatal: error\");\n-error: gone"),
        ("npm run lint 2>&1 | tail", "Found 0 errors."),
        ("cargo test 2>&1 | tail", "test error_path ... ok\ntest result: ok. 1 passed; 0 failed"),
    ] {
        assert_eq!(agent.pass(command, output), "");
    }
    agent.event("PostToolUse.shell-grep-no-match");
    assert!(sandbox.episodes("unsolved").is_empty());
    assert!(sandbox.steps().iter().all(|step| step["status"] != "failed"));
}

#[test]
fn a_line_that_passing_runs_print_is_no_cause() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.pass("npm test", "Error: cache is unreachable\n4 passed");
    let answer = sandbox.explain(
        "claude",
        &agent.result("npm test", 1, "Error: cache is unreachable\nError: cart total is stale\n1 failed"),
    );
    assert_eq!(answer["error"], "Error: cart total is stale");
}

#[test]
fn a_refused_edit_is_no_part_of_a_fix() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("sh check.sh", PORT_ERROR);
    agent.send(&agent.payload("PreToolUse.edit", &[("/tool_input/new_string", json!("PORT=refused"))]));
    agent.edit("app.conf", "PORT=80", "PORT=8080");
    agent.pass("sh check.sh", "ok");
    assert_lacks(&sandbox.stored(), &["PORT=refused"]);
    assert_eq!(sandbox.episodes("resolved").len(), 1);
}

#[test]
fn the_end_of_a_huge_output_is_read_and_little_is_kept() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fix_port();
    let size = || {
        sandbox.database().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        sandbox.stored().len()
    };
    let before = size();
    agent.fail("make", &format!("{}error: at the very end", "compiling another file of the project\n".repeat(270_000)));
    assert!(size() - before < 16 << 10);
    assert_eq!(sandbox.episodes("unsolved")[0]["diagnostics"][0]["text"], "error: at the very end");
}

#[test]
fn the_rest_of_a_cut_output_is_read_from_its_file() {
    let sandbox = Sandbox::new();
    let file = sandbox.home.join("rest.txt");
    write(&file, "1\n2\nerror: at the very end\n1 failed\n");
    let changes =
        [("/tool_input/command", json!("make test; echo done")), ("/tool_response/persistedOutputPath", json!(file))];
    assert_eq!(
        sandbox.explain("claude", &sandbox.agent().payload("PostToolUse.shell-large-success", &changes))["error"],
        "error: at the very end"
    );
}

#[test]
fn drive_letters_and_crlf_give_the_same_failure() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("tsc", "/home/a/app/src/cart.ts(3,7): error TS2304: Cannot find name 'total'.\n");
    agent.edit("src/cart.ts", "return total", "return this.total");
    agent.pass("tsc", "");
    assert_has(
        &sandbox
            .agent()
            .fail("tsc", "C:\\Users\\b c\\app\\src\\cart.ts(9,1): error TS2304: Cannot find name 'total'.\r\n"),
        &["+ return this.total"],
    );
}
