//! Commands whose real result comes after their call has returned.

use serde_json::{Value, json};

use crate::sandbox::*;

/// A command that is still running, with what Claude Code's transcript has of it.
struct Task<'a> {
    agent: &'a Agent<'a>,
    call: String,
}

impl<'a> Task<'a> {
    /// `case` is `timeout` or `background`.
    fn start(agent: &'a Agent, case: &str, command: &str) -> Self {
        let payload = agent.payload(&format!("PostToolUse.shell-{case}"), &[("/tool_input/command", json!(command))]);
        let call = &payload["tool_use_id"];
        let asked = json!({"type": "tool_use", "id": call, "name": "Bash", "input": payload["tool_input"]});
        let rows = [("assistant", asked), ("user", json!({"type": "tool_result", "tool_use_id": call}))].map(|(kind, block)| {
            json!({
                "type": kind, "message": {"content": [block]}, "toolUseResult": payload["tool_response"], "cwd": agent.cwd,
                "sessionId": agent.session, "timestamp": "2027-01-02T10:00:00Z",
            })
        });
        let call = call.as_str().unwrap().to_owned();
        write(agent.sandbox.home.join(&call), format!("{}\n{}\n", rows[0], rows[1]));
        agent.send(&payload);
        Self { agent, call }
    }

    fn notification(&self, exit: i32, file: &str) -> Value {
        let (home, call) = (&self.agent.sandbox.home, &self.call);
        let note = format!(
            "<task-notification>\n<task-id>b1</task-id>\n<tool-use-id>{call}</tool-use-id>\n<output-file>{}</output-file>\n\
             <status>completed</status>\n<summary>Background command \"x\" completed (exit code {exit})</summary>\n</task-notification>",
            home.join(file).display()
        );
        self.agent
            .payload("UserPromptSubmit", &[("/prompt", json!(note)), ("/transcript_path", json!(home.join(call)))])
    }

    fn end(&self, exit: i32, output: &str) -> String {
        write(self.agent.sandbox.home.join("b1.output"), format!("{output}\n\n[exited with code {exit}]\n"));
        self.agent.send(&self.notification(exit, "b1.output"))
    }
}

fn statuses(sandbox: &Sandbox) -> Value {
    sandbox.steps().iter().filter(|step| step["kind"] == "command").map(|step| step["status"].clone()).collect()
}

#[test]
fn a_slow_failure_is_that_failure_and_counts_once() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    let agent = sandbox.agent();
    let task = Task::start(&agent, "timeout", "sh check.sh");
    assert_has(&task.end(3, PORT_ERROR), &["+ PORT=8080"]);
    assert_eq!(task.end(3, PORT_ERROR), "");
    assert_eq!(statuses(&sandbox), json!(["failed", "passed", "failed"]));
    assert_lacks(&sandbox.ok(&["show", "--json"]), &["timed out"]);
}

#[test]
fn a_command_that_had_to_be_stopped_is_still_a_hang() {
    for (stop, exit) in [("sleep 1", 143), ("pkill -f vite", 0), ("lsof -ti:5173 | xargs kill", 1)] {
        let sandbox = Sandbox::new();
        let agent = sandbox.agent();
        let task = Task::start(&agent, "timeout", "npm run dev");
        agent.pass(stop, "");
        task.end(exit, "");
        assert_has(&json!(sandbox.episodes("unsolved")).to_string(), &["timed out"]);
    }
}

#[test]
fn a_run_proves_only_what_was_done_before_it_began() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("sh check.sh", PORT_ERROR);
    agent.edit("app.conf", "PORT=80", "PORT=8080");
    let task = Task::start(&agent, "background", "sh check.sh");
    agent.edit("port.md", "port 80", "the expected port is 8080");
    task.end(0, "ok: 1 passed");
    let told = sandbox.agent().fail("sh check.sh", PORT_ERROR);
    assert_has(&told, &["worked: an edit in app.conf, then `sh check.sh` passed"]);
    assert_lacks(&told, &["port.md"]);
}

#[test]
fn a_run_proves_nothing_if_the_code_changed_under_it() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("sh check.sh", PORT_ERROR);
    agent.edit("app.conf", "PORT=80", "PORT=81");
    let task = Task::start(&agent, "background", "sh check.sh");
    agent.edit("app.conf", "PORT=81", "PORT=8080");
    task.end(0, "ok: 1 passed");
    assert!(sandbox.episodes("resolved").is_empty());
}

#[test]
fn an_edit_made_before_the_failure_was_reported_can_be_its_fix() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    let task = Task::start(&agent, "background", "sh check.sh");
    agent.edit("app.conf", "PORT=80", "PORT=8080");
    task.end(3, PORT_ERROR);
    agent.pass("sh check.sh", "ok: 1 passed");
    assert_has(&sandbox.agent().fail("sh check.sh", PORT_ERROR), &["+ PORT=8080"]);
}

#[test]
fn a_run_says_nothing_of_a_later_failure() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    let task = Task::start(&agent, "background", "sh check.sh");
    agent.fail("sh check.sh", PORT_ERROR);
    task.end(0, "ok: 1 passed");
    assert!(sandbox.episodes("resolved").is_empty());
    agent.edit("app.conf", "PORT=80", "PORT=8080");
    agent.pass("sh check.sh", "ok: 1 passed");
    assert_eq!(sandbox.episodes("resolved").len(), 1);
}

#[test]
fn only_the_tasks_own_file_is_read_and_without_it_a_piped_run_is_no_pass() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    write(sandbox.home.join("diary"), "error: dear diary");
    agent.send(&Task::start(&agent, "background", "make").notification(2, "diary"));
    agent.send(&Task::start(&agent, "background", "make | tail").notification(0, "b1.output"));
    assert_eq!(statuses(&sandbox), json!(["failed", "unproven"]));
    assert_lacks(&sandbox.stored(), &["dear diary"]);
}
