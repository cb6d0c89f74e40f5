//! The guard. Its commands are only ever sent as text, and never run.

use onceburned::{Event, EventKind, Source, Time};
use serde_json::{Value, json};

use crate::sandbox::*;

fn decision(sandbox: &Sandbox, command: &str) -> Value {
    sandbox.explain(
        "claude",
        &sandbox.agent().payload("PreToolUse.shell-exit-3", &[("/tool_input/command", json!(command))]),
    )["decision"]
        .clone()
}

fn rule(sandbox: &Sandbox, folder: &std::path::Path, name: &str, body: &str) {
    write(
        sandbox.home.join(folder).join(format!("rules/{name}.toml")),
        format!("[[guard]]\nname = '{name}'\nreason = 'ask the team'\n{body}\n"),
    );
}

#[test]
fn by_default_only_catastrophes_are_denied() {
    let sandbox = Sandbox::new();
    for command in ["sudo rm -rf /", ":(){ :|:& };:", "bomb() { bomb | bomb & }; bomb", "dd if=x of=/dev/sda"] {
        assert_eq!(decision(&sandbox, command), "deny", "{command}");
    }
    for command in ["git reset --hard", "echo A=1 > .env", "echo ':(){ :|:& };:'", "git commit -m 'rm -rf /'"] {
        assert_eq!(decision(&sandbox, command), Value::Null, "{command}");
    }
}

#[cfg(unix)]
#[test]
fn the_home_folder_is_known_through_a_link() {
    let mut sandbox = Sandbox::new();
    let link = sandbox.home.with_file_name("link");
    std::os::unix::fs::symlink(&sandbox.home, &link).unwrap();
    let decisions = ["/", "/*", ""].map(|end| decision(&sandbox, &format!("rm -rf {}{end}", link.display())));
    assert_eq!(decisions, [json!("deny"), json!("deny"), Value::Null]);
    sandbox.env.push(("HOME", link.display().to_string()));
    assert_eq!(decision(&sandbox, "cd ../.. && rm -rf *"), "deny");
}

#[test]
fn with_the_gates_on_a_line_that_cannot_be_judged_is_asked_about() {
    let sandbox = Sandbox::new();
    let lines =
        ["ls; ".repeat(2500), format!("echo {}", "x".repeat(1 << 20)), "echo $(".repeat(20), "eval ".repeat(6) + "ls"];
    assert_eq!(lines.each_ref().map(|line| decision(&sandbox, line)), [const { Value::Null }; 4]);
    sandbox.ok(&["config", "set", "guard.enabled", "true"]);
    assert_eq!(lines.each_ref().map(|line| decision(&sandbox, line)), ["ask"; 4]);
    write(sandbox.project.join("app.v2/a"), "");
    write(sandbox.project.join("Makefile"), "");
    assert_eq!(
        ["app.v2", "-- Makefile"].map(|path| decision(&sandbox, &format!("git checkout {path}"))),
        [json!("ask"), Value::Null]
    );
}

#[test]
fn each_gate_works_once_it_is_on() {
    let sandbox = Sandbox::new();
    for (key, value) in [("enabled", "true"), ("protect", "migrations/*"), ("max_edit_lines", "3")] {
        sandbox.ok(&["config", "set", &format!("guard.{key}"), value]);
    }
    let token = ["curl -H 'X: ghp", "_R8kq2ZxT41mVb7YwN3cLs9HdJ5fGa0PeUi6o' x"].concat();
    for command in [
        "git reset --hard",
        &token,
        "cp a .env",
        "tee -a ~/.ssh/config",
        "sed -i s/a/b/ db/migrations/1.sql",
        "cat > a <<E\n1\n2\n3\n4\nE",
    ] {
        assert_eq!(decision(&sandbox, command), "ask", "{command}");
    }
    for command in ["cat .env", "cp .env.example notes", "PGPASSWORD=dev psql", "echo A=1 > .env.example"] {
        assert_eq!(decision(&sandbox, command), Value::Null, "{command}");
    }
    let agent = sandbox.agent();
    let edit = |path: &str| {
        agent.send(&agent.payload("PreToolUse.write", &[("/tool_input/file_path", json!(sandbox.project.join(path)))]))
    };
    assert_has(&edit("deploy/key.pem"), &["protected-file"]);
    assert_eq!(edit("notes.txt"), "");
}

#[test]
fn packs_add_rules_and_a_projects_pack_only_tightens() {
    let sandbox = Sandbox::new();
    rule(&sandbox, &sandbox.data(), "publish", "commands = ['npm publish']");
    rule(&sandbox, &sandbox.data(), "broken", "regex = '('");
    rule(&sandbox, &sandbox.data(), "todo", "action = 'warn'\ntool = 'edit'\nregex = 'hello'");
    let project = sandbox.project.join(".onceburned");
    rule(&sandbox, &project, "publish", "action = 'warn'\ncommands = ['npm publish']");
    rule(&sandbox, &project, "deploy", "action = 'ask'\nregex = '^deploy .*prod'");
    assert_eq!(
        ["env A=1 npm publish", "deploy to prod", "echo 'deploy to prod'"].map(|command| decision(&sandbox, command)),
        [json!("deny"), json!("ask"), Value::Null]
    );
    assert_has(&sandbox.agent().event("PreToolUse.write"), &["Take care", "todo"]);

    let pack = "[[secret]]\nname = 'acme'\nregex = 'ACME-\\d+'\n[[failure]]\nname = 'kaputt'\nregex = '^KAPUTT'\n[[intent]]\nname = 'test:run'\neffect = 'check'\ncommands = ['probe']";
    write(sandbox.data().join("rules/acme.toml"), pack);
    assert_eq!(
        sandbox.explain("claude", &sandbox.agent().result("probe | tail", 0, "KAPUTT with ACME-123"))["error"],
        "KAPUTT with [REDACTED]"
    );
}

#[test]
fn each_client_is_refused_in_its_own_way_and_ask_is_never_a_pass() {
    let sandbox = Sandbox::new();
    rule(&sandbox, &sandbox.data(), "check", "action = 'ask'\ncommands = ['check.sh']");
    let before =
        |client: &str, name: &str| sandbox.hook(client, payload(&format!("{client}/{name}.shell-exit-3")).to_string());
    assert_eq!(before("claude", "PreToolUse")["hookSpecificOutput"]["permissionDecision"], "ask");
    assert_eq!(before("codex", "PreToolUse")["hookSpecificOutput"]["permissionDecision"], "deny");
    assert_eq!(before("gemini", "BeforeTool")["decision"], "deny");

    rule(&sandbox, &sandbox.data(), "check", "action = 'warn'\ncommands = ['check.sh']");
    assert_eq!(before("gemini", "BeforeTool"), Value::Null);
    assert_has(&before("gemini", "AfterTool").to_string(), &["Take care"]);
}

#[test]
fn trust_skips_a_question_only_if_the_user_opts_in() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["config", "set", "guard.enabled", "true"]);
    let agent = sandbox.agent();
    (0..45).for_each(|_| drop(agent.pass("ls", "")));
    assert_has(&agent.before("git reset --hard"), &["approval"]);
    sandbox.ok(&["config", "set", "guard.trust_skips_ask", "true"]);
    assert_eq!(agent.before("git reset --hard"), "");
    assert_has(&agent.before("rm -rf /"), &["Not run"]);
    assert_eq!(sandbox.json(&["guard", "trust"])[0]["trust"], 50 + 45 - 5 - 25);
    assert_has(&agent.before("git reset --hard"), &["approval"]);
}

fn with_trail() -> Sandbox {
    let sandbox = Sandbox::new();
    ["rm -rf /", "rm -rf ~ falcon", "rm -rf /usr", "rm -rf /etc"]
        .iter()
        .for_each(|command| drop(sandbox.agent().before(command)));
    assert_eq!(sandbox.json(&["guard", "verify"])["entries"], 4);
    sandbox
}

#[test]
fn verify_finds_a_changed_removed_or_reordered_entry() {
    for tampering in [
        "UPDATE audit SET body = replace(body, 'falcon', 'pigeon')",
        "UPDATE audit SET body = replace(body, 'deny', 'warn') WHERE id = 3",
        "DELETE FROM audit WHERE id = 1",
        "DELETE FROM audit WHERE id = 2",
        "DELETE FROM audit WHERE id = 4",
        "DELETE FROM audit",
        "UPDATE audit SET id = 9 WHERE id = 2",
    ] {
        let sandbox = with_trail();
        sandbox.database().execute_batch(tampering).unwrap();
        assert_has(&sandbox.fails(&["guard", "verify"]), &["audit"]);
    }
}

#[test]
fn forgetting_and_pruning_leave_a_chain_that_verifies() {
    let sandbox = with_trail();
    assert_has(&sandbox.ok(&["guard", "audit"]), &["deny", "wipe-root-or-home", "falcon"]);
    sandbox.ok(&["forget", "--matching", "falcon", "--yes"]);
    assert_lacks(&sandbox.stored(), &["falcon"]);
    assert_eq!(sandbox.json(&["guard", "verify"])["entries"], 4);
    // A time counts once a later run has agreed that it has come.
    for days in [200, 202] {
        let source = Source { at: Time(Time::now().0 + days * DAY), ..Source::new("later", &sandbox.project) };
        sandbox.memory().handle(Event { source, kind: EventKind::Stop });
    }
    sandbox.agent().before("rm -rf /");
    assert_eq!(sandbox.json(&["guard", "verify"])["entries"], 2);
}
