//! Each client's payloads and replies.

use onceburned::{Action, Client, End, EventKind, Time};
use serde_json::{Value, json};

use crate::sandbox::*;

/// What the name of a captured payload says that it must become.
fn expected(client: Client, event: &str, case: &str) -> &'static str {
    let (is_codex, has) = (client == Client::Codex, |word: &str| case.contains(word));
    let is_edit = has("edit") || has("write");
    let is_ignored_tool = has("mcp") || has("complete") || case.starts_with("subagent") || has("read") && !is_codex;
    match event {
        "SessionStart" if !has("resume") => "start",
        "SubagentStart" => "start",
        "UserPromptSubmit" | "BeforeAgent" if !has("background") => "prompt",
        "Stop" | "AfterAgent" | "SessionEnd" => "stop",
        _ if is_ignored_tool => "ignored",
        "PreToolUse" | "BeforeTool" => {
            if is_edit {
                "before edit"
            } else {
                "before command"
            }
        }
        "PostToolUse" | "PostToolUseFailure" | "AfterTool" => match () {
            _ if has("edit-no-match") => "ignored",
            _ if is_edit => "edit",
            _ if is_codex => "no exit code",
            _ if has("timeout") => "timed out",
            _ if has("background") => "unfinished",
            _ if has("tail") || has("success") || has("ok") || has("cd") => "exit 0",
            _ => "exit not 0",
        },
        _ => "ignored",
    }
}

#[test]
fn every_captured_payload_gives_the_right_event() {
    for client in [Client::Claude, Client::Codex, Client::Gemini] {
        for file in std::fs::read_dir(fixture("payloads").join(client.name())).unwrap() {
            let name = file.unwrap().path().file_stem().unwrap().to_string_lossy().into_owned();
            let (event, case) = name.split_once('.').unwrap_or((&name, ""));
            if event == "statusline" {
                continue;
            }
            let mut payload = payload(&format!("{}/{name}", client.name()));
            payload["transcript_path"] = Value::Null;
            let found = match client.event(&payload, Time(0)).unwrap().map(|event| event.kind) {
                None => "ignored",
                Some(EventKind::Start { .. }) => "start",
                Some(EventKind::Prompt(_)) => "prompt",
                Some(EventKind::Stop) => "stop",
                Some(EventKind::Before(Action::Shell(_))) => "before command",
                Some(EventKind::Before(Action::Edits(_))) => "before edit",
                Some(EventKind::After(Action::Edits(edits), _)) if edits.len() == 1 && !edits[0].new.is_empty() => {
                    "edit"
                }
                Some(EventKind::After(_, outcome)) => match outcome.end {
                    End::Exit(0) => "exit 0",
                    End::Exit(_) => "exit not 0",
                    End::Unknown => "no exit code",
                    End::TimedOut => "timed out",
                    End::Unfinished => "unfinished",
                },
            };
            assert_eq!(found, expected(client, event, case), "{client:?} {name}");
        }
    }
}

#[test]
fn codex_is_judged_by_its_output_where_there_is_no_exit_code() {
    let sandbox = Sandbox::new();
    for (case, failed) in [
        ("shell-exit-3", true),
        ("shell-not-found", true),
        ("read-missing", true),
        ("shell-success", false),
        ("shell-grep-no-match", false),
        ("read", false),
    ] {
        let mut payload = payload(&format!("codex/PostToolUse.{case}"));
        payload["transcript_path"] = Value::Null;
        assert_eq!(sandbox.explain("codex", &payload)["failed"], failed, "{case}");
    }
}

#[test]
fn half_an_emoji_does_not_lose_the_event() {
    let sandbox = Sandbox::new();
    sandbox
        .hook("claude", sandbox.agent().result("make", 1, "error: cut at HALF").to_string().replace("HALF", r"\ud83d"));
    assert_eq!(sandbox.episodes("unsolved").len(), 1);
}

#[test]
fn cursor_learns_and_an_event_that_arrives_twice_counts_once() {
    let sandbox = Sandbox::new();
    let send = |session: &str, event: Value| {
        let mut payload = json!({"conversation_id": session, "generation_id": "g1", "cursor_version": "2.4", "workspace_roots": [sandbox.project], "user_email": "dev@example.com"});
        payload.as_object_mut().unwrap().extend(event.as_object().unwrap().clone());
        [sandbox.hook("cursor", payload.to_string()), sandbox.hook("claude", payload.to_string())]
    };
    let shell = |id: &str, exit: i32, output: &str| {
        let output = json!({"exitCode": exit, "stdout": output}).to_string();
        json!({"hook_event_name": "postToolUse", "tool_name": "Shell", "tool_use_id": id, "tool_input": {"command": "sh check.sh"}, "tool_output": output})
    };
    send("a", json!({"hook_event_name": "beforeSubmitPrompt", "prompt": "Mend the port"}));
    send("a", shell("1", 3, PORT_ERROR));
    send(
        "a",
        json!({"hook_event_name": "afterFileEdit", "file_path": "app.conf", "edits": [{"old_string": "PORT=80", "new_string": "PORT=8080"}]}),
    );
    send("a", shell("2", 0, "ok"));
    assert_eq!(sandbox.steps().len(), 4);
    let failure = json!({"hook_event_name": "postToolUseFailure", "tool_name": "Shell", "tool_use_id": "1", "tool_input": {"command": "sh check.sh"}, "failure_type": "error", "error_message": PORT_ERROR});
    let [first, second] = send("b", failure);
    assert_has(first["additional_context"].as_str().unwrap(), &["+ PORT=8080"]);
    assert_eq!(second, json!({}));
    assert_lacks(&sandbox.stored(), &["dev@example.com"]);
}

#[test]
fn any_script_can_use_the_generic_event() {
    let sandbox = Sandbox::new();
    let events = [
        json!({"v": 1, "session": "a", "type": "prompt", "text": "Mend the port"}),
        json!({"v": 1, "session": "a", "type": "command", "command": "sh check.sh", "exit_code": 3, "output": PORT_ERROR}),
        json!({"v": 1, "session": "a", "type": "edit", "path": "app.conf", "old": "PORT=80", "new": "PORT=8080"}),
        json!({"v": 2}),
        json!({"v": 1, "session": "a", "type": "command", "command": "sh check.sh", "exit_code": 0}),
        json!({"v": 1, "session": "a", "type": "stop"}),
        json!({"v": 1, "session": "b", "type": "command", "command": "sh check.sh", "exit_code": 3, "output": PORT_ERROR}),
    ];
    let input = format!("\u{feff}{}", events.map(|event| event.to_string()).join("\r\n\r\n"));
    let replies: Vec<Value> =
        text(&sandbox.pipe(&["hook", "generic"], input).stdout).lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(
        replies.iter().map(|reply| reply["advice"].is_string()).collect::<Vec<_>>(),
        [false, false, false, false, false, false, true]
    );
    assert_has(replies[3]["notice"].as_str().unwrap(), &["\"v\": 1"]);
    assert_has(&sandbox.agent().fail("sh check.sh", PORT_ERROR), &["+ PORT=8080"]);
}

#[test]
fn a_generic_event_may_be_spread_over_lines() {
    let sandbox = Sandbox::new();
    let event =
        json!({"v": 1, "session": "a", "type": "command", "command": "make", "exit_code": 3, "output": PORT_ERROR});
    assert_eq!(sandbox.hook("generic", format!("{event:#}"))["notice"], Value::Null);
    assert_eq!(sandbox.episodes("unsolved").len(), 1);
}

#[test]
fn claude_names_the_folder_where_a_passing_command_ended() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent_in(&sandbox.project.join("apps/web"));
    for (command, exit, output, began_in) in [
        ("cd apps/web && npm test", 0, "", ""),
        ("cd web; npm test", 0, "", "apps"),
        ("npm test", 0, "", "apps/web"),
        ("(cd web && npm test)", 0, "", "apps/web"),
        ("cd web; npm test", 0, "bash: cd: web: No such file or directory", "apps/web"),
        ("cd web && npm test", 1, "1 failed", "apps/web"),
    ] {
        let payload = agent.result(command, exit, output);
        let event = Client::Claude.event(&payload, Time::now()).unwrap().unwrap();
        assert_eq!(event.source.cwd, sandbox.project.join(began_in), "{command}");
    }
}
