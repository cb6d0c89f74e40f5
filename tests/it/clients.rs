//! Each client's payloads and replies.

use onceburned::{Action, Client, End, EventKind, Time};
use serde_json::{Value, json};

use crate::sandbox::*;

/// What the name of a captured payload says that it must become.
fn expected(client: Client, event: &str, case: &str) -> &'static str {
    let (is_codex, has) = (client == Client::Codex, |word: &str| case.contains(word));
    let is_edit = has("edit") && !has("shell") || has("write");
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
            _ if has("tail") || has("success") || has("ok") || has("cd") || has("diff") => "exit 0",
            _ if has("powershell") && event == "PostToolUse" => "exit 0",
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
                Some(EventKind::After(_, outcome) | EventKind::Ended(_, outcome)) => match outcome.end {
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

#[test]
fn a_retry_outside_the_sandbox_is_told_as_that() {
    let sandbox = Sandbox::new();
    let (agent, error) = (sandbox.agent(), "error: could not lock config file: Operation not permitted");
    agent.fail("git push -u origin topic", error);
    agent.edit("notes.md", "a", "b");
    let mut retry = agent.result("git push -u origin topic", 0, "");
    retry["tool_input"]["dangerouslyDisableSandbox"] = json!(true);
    agent.send(&retry);
    let told = sandbox.agent().fail("git push -u origin topic", error);
    assert_has(&told, &["a bypass", "`git push -u origin topic` passed outside the sandbox"]);
    assert_lacks(&(told + &sandbox.agent().start()), &["nothing changed", "notes.md"]);
}

#[test]
fn a_shortened_failure_keeps_its_cause_and_no_half_line() {
    let sandbox = Sandbox::new();
    let error =
        |output: String| sandbox.explain("claude", &sandbox.agent().result("make", 2, &output))["error"].clone();
    let cut = |count: usize, end: &str| {
        format!("start\nerror: half a li\n\n... [{count} characters truncated] ...\n\nne\n{end}")
    };
    assert_eq!(error(cut(900, "the licence server refused us")), "the licence server refused us");
    assert_eq!(error(cut(29_940, "compiling one more module\ncompil")), Value::Null);
    assert_eq!(error(cut(29_940, "test_handles_error_5 PASSED\ntest")), Value::Null);
    assert_eq!(error(cut(29_940, "error: no rule for it\ncompil")), "error: no rule for it");
}

#[test]
fn a_formatter_is_the_fix_and_not_the_lines_that_it_changed() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("sh check.sh", PORT_ERROR);
    let file = ("/tool_response/bashEditDiff/files/0/filePath", json!(sandbox.project.join("app.conf")));
    agent.send(&agent.payload("PostToolUse.shell-edit-diff", &[("/tool_input/command", json!("./configure")), file]));
    agent.pass("sh check.sh", "ok: 1 passed");
    assert_has(&sandbox.agent().fail("sh check.sh", PORT_ERROR), &["worked: ran `./configure`, then"]);
}

#[test]
fn powershell_keeps_its_secrets_and_is_not_corrected() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    let run = |command: &str, output: &str| {
        let changes = [("/tool_input/command", json!(command)), ("/error", json!(format!("Exit code 1\n{output}")))];
        agent.send(&agent.payload("PostToolUseFailure.powershell", &changes))
    };
    run("$env:API_TOKEN = 'hunter2hunter2'; .\\deploy.ps1", "error: denied");
    run("Get-Content .env | Select-Object -Bogus", "DATABASE=correct horse battery failed");
    run("Get-ChildItem env:; exit 1", "DATABASE   correct horse battery failed");
    for command in [
        "Add-Content .env 'SMTP=hunter2x'",
        "Set-Content -Value A=hunter2x -Path .env",
        "Set-Item Env:API_KEY hunter2x",
        "[IO.File]::WriteAllText('.env', 'A=hunter2x')",
    ] {
        run(command, "");
        assert_lacks(&sandbox.stored(), &["hunter2", "horse"]);
    }
    let mut before = agent.payload("PreToolUse.shell-exit-3", &[("/tool_name", json!("PowerShell"))]);
    assert!(!Client::Claude.event(&before, Time(0)).unwrap().unwrap().source.can_correct);
    before["tool_input"]["command"] = json!("Remove-Item -Recurse -Force $env:USERPROFILE");
    assert_has(&agent.send(&before), &["Not run"]);
}

#[test]
fn an_expression_of_powershell_is_told_as_it_was_written() {
    for fix in
        ["(Get-Content app.conf) -replace '80','8080' | Set-Content app.conf", "[IO.File]::Copy('a.conf', 'app.conf')"]
    {
        let sandbox = Sandbox::new();
        let agent = sandbox.agent();
        agent.fail("sh check.sh", PORT_ERROR);
        agent.pass(fix, "");
        agent.pass("sh check.sh", "ok: 1 passed");
        assert_has(&sandbox.agent().fail("sh check.sh", PORT_ERROR), &[&format!("ran `{fix}`")]);
    }
}

#[test]
fn what_a_test_run_wrote_is_no_edit() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("make test", PORT_ERROR);
    let changed =
        |file: &str, lines: [&str; 2]| json!({"filePath": sandbox.project.join(file), "hunks": [{"lines": lines}]});
    let files =
        json!([changed("results.txt", ["-expected port", "+ok"]), changed("app.conf", ["-PORT=80", "+PORT=8080"])]);
    let command = ("/tool_input/command", json!("sed -i s/80/8080/ app.conf && make test"));
    agent.send(&agent.payload("PostToolUse.shell-edit-diff", &[command, ("/tool_response/bashEditDiff/files", files)]));
    let told = sandbox.agent().fail("make test", PORT_ERROR);
    assert_has(&told, &["+ PORT=8080"]);
    assert_lacks(&told, &["results.txt"]);
}

#[test]
fn an_edit_that_cursor_makes_again_counts_again() {
    let sandbox = Sandbox::new();
    for (old, new) in [("80", "8080"), ("8080", "80"), ("80", "8080")] {
        let edit = json!({"hook_event_name": "afterFileEdit", "generation_id": "g", "file_path": "a", "edits": [{"old_string": old, "new_string": new}]});
        sandbox.hook("cursor", cursor(&sandbox, edit).to_string());
    }
    assert_eq!(sandbox.steps().len(), 3);
}

#[test]
fn copilot_does_not_give_one_run_the_result_of_another() {
    let sandbox = Sandbox::new();
    let mut rows =
        vec![json!({"type": "session.start", "data": {"sessionId": "a", "context": {"cwd": sandbox.project}}})];
    let started = |shell| {
        (
            "bash",
            json!({"command": "make", "mode": "async"}),
            format!("<command started in background with shellId: {shell}>"),
        )
    };
    let read = |shell: &str, exit| {
        ("read_bash", json!({"shellId": shell}), format!("<shellId: {shell} completed with exit code {exit}>"))
    };
    for (id, (tool, input, shown)) in [started("0"), started("1"), read("0", 2), read("1", 0)].into_iter().enumerate() {
        let (id, at) = (id.to_string(), Time(Time::now().0 + 1000 * id as i64));
        rows.push(
            json!({"type": "tool.execution_start", "data": {"toolCallId": id, "toolName": tool, "arguments": input}}),
        );
        rows.push(json!({"type": "tool.execution_complete", "timestamp": at, "data": {"toolCallId": id, "success": true, "result": {"content": shown}}}));
    }
    write(sandbox.project.join("events.jsonl"), rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    sandbox.ok(&["learn", "events.jsonl"]);
    assert_eq!(sandbox.steps().iter().map(|step| &step["status"]).collect::<Vec<_>>(), ["unproven", "passed"]);
}

fn cursor(sandbox: &Sandbox, mut payload: Value) -> Value {
    (payload["conversation_id"], payload["workspace_roots"]) = (json!("a"), json!([sandbox.project]));
    payload
}

#[test]
fn a_whole_file_is_judged_by_what_changes_in_it() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["config", "set", "guard.enabled", "true"]);
    let lines = |word: &str| (0..3000).map(|number| format!("{word} {number}\n")).collect::<String>();
    let key = format!("key = AKIA{}\n", "Q7RZT4WMB2KD6HVN");
    write(sandbox.project.join("long.txt"), lines("line") + &key);
    let decision = |content: String| {
        let input = json!({"file_path": sandbox.project.join("long.txt"), "content": content});
        let payload = json!({"hook_event_name": "preToolUse", "tool_name": "Write", "tool_input": input});
        sandbox.hook("cursor", cursor(&sandbox, payload).to_string())["permission"].clone()
    };
    assert_eq!(decision(lines("line").replace("line 7\n", "seven\n") + &key), Value::Null);
    assert_eq!(decision(lines("other")), "deny");
    assert_eq!(decision(lines("line") + &key + &key.replace("Q7", "W3")), "deny");
}

#[test]
fn cursor_says_how_long_a_command_ran_and_so_whether_it_ended() {
    let sandbox = Sandbox::new();
    for (duration, millis, end) in [(812.4, 812, End::Exit(0)), (30_004.7, 30_004, End::Unfinished)] {
        let (input, output) = (json!({"command": "make", "timeout": 30_000}), json!({"exitCode": 0}).to_string());
        let payload = json!({"hook_event_name": "postToolUse", "tool_name": "Shell", "tool_input": input, "tool_output": output, "duration": duration});
        let event = Client::Cursor.event(&cursor(&sandbox, payload), Time(0)).unwrap().unwrap();
        let EventKind::After(_, outcome) = event.kind else { panic!() };
        assert_eq!((outcome.millis, outcome.end), (Some(millis), end));
    }
}

#[test]
fn cursor_spells_a_windows_root_as_in_a_url() {
    let payload = json!({"hook_event_name": "stop", "conversation_id": "a", "workspace_roots": ["/c:/Users/dev/shop"]});
    let source = Client::Cursor.event(&payload, Time(0)).unwrap().unwrap().source;
    assert_eq!(source.origin, Some("c:/Users/dev/shop".into()));
    assert_eq!(source.cwd, std::path::absolute("c:/Users/dev/shop").unwrap());
}
