//! One action, as each client would report it.

use std::io::Write;

use onceburned::Client;
use serde_json::{Value, json};

use crate::Bench;
use crate::history::Failure;

pub struct Agent<'a> {
    bench: &'a Bench,
    client: Client,
    session: String,
}

fn fresh_id() -> String {
    format!("toolu_{:032x}", fastrand::u128(..))
}

impl<'a> Agent<'a> {
    pub fn new(bench: &'a Bench, client: Client, number: usize) -> Self {
        Self { bench, client, session: format!("{number}-{}", fresh_id()) }
    }

    /// `names` are the event's in Claude Code and those like it, Gemini, Cursor, the generic format and OpenCode.
    fn event(&self, names: [&str; 5], mut fields: Value) -> String {
        let (session, cwd) = (&self.session, &self.bench.project);
        let common = match self.client {
            Client::Claude | Client::Codex | Client::Copilot => {
                json!({"hook_event_name": names[0], "session_id": session, "cwd": cwd})
            }
            Client::Gemini => json!({"hook_event_name": names[1], "session_id": session, "cwd": cwd}),
            Client::Cursor => {
                json!({"hook_event_name": names[2], "conversation_id": session, "workspace_roots": [cwd], "cursor_version": "2"})
            }
            Client::OpenCode => {
                fields["input"]["sessionID"] = json!(session);
                json!({"hook": names[4], "directory": cwd})
            }
            Client::Generic => json!({"type": names[3], "v": 1, "session": session, "cwd": cwd, "id": fresh_id()}),
        };
        fields.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
        fields.to_string()
    }

    fn shell(&self, command: &str) -> Value {
        match self.client {
            Client::Claude | Client::Codex | Client::Copilot => {
                json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": fresh_id()})
            }
            Client::Gemini => json!({"tool_name": "run_shell_command", "tool_input": {"command": command}}),
            Client::Cursor => {
                json!({"tool_name": "Shell", "tool_input": {"command": command}, "tool_use_id": fresh_id()})
            }
            Client::OpenCode => json!({"input": {"tool": "bash", "args": {"command": command}}}),
            Client::Generic => json!({"command": command}),
        }
    }

    pub fn start(&self) -> String {
        self.event(
            ["SessionStart", "SessionStart", "sessionStart", "start", "session.created"],
            json!({"source": "startup"}),
        )
    }

    pub fn prompt(&self, text: &str) -> String {
        self.event(
            ["UserPromptSubmit", "BeforeAgent", "beforeSubmitPrompt", "prompt", "chat.message"],
            json!({"prompt": text, "text": text, "output": {"parts": [{"type": "text", "text": text}]}}),
        )
    }

    pub fn stop(&self) -> String {
        self.event(["Stop", "AfterAgent", "stop", "stop", "session.idle"], json!({}))
    }

    pub fn before(&self, command: &str) -> String {
        self.event(["PreToolUse", "BeforeTool", "preToolUse", "before", "tool.execute.before"], self.shell(command))
    }

    pub fn command(&self, command: &str, exit: i32, output: &str) -> String {
        let (mut fields, mut name) = (self.shell(command), "PostToolUse");
        match self.client {
            Client::Claude if exit == 0 => fields["tool_response"] = json!({"stdout": output, "stderr": ""}),
            Client::Claude => {
                (fields["error"], name) = (json!(format!("Exit code {exit}\n{output}")), "PostToolUseFailure")
            }
            Client::Codex => {
                let file = self.bench.home.join("rollout.jsonl");
                let row = json!({"type": "event_msg", "payload": {"item": {"id": fields["tool_use_id"], "exit_code": exit, "aggregated_output": output}}});
                std::fs::OpenOptions::new()
                    .create(true)
                    .append(true)
                    .open(&file)
                    .unwrap()
                    .write_all(format!("{row}\n").as_bytes())
                    .unwrap();
                (fields["tool_response"], fields["transcript_path"]) = (json!(output), json!(file));
            }
            Client::Gemini => {
                fields["tool_response"] =
                    json!({"llmContent": format!("Output: {output}\nExit Code: {exit}"), "returnDisplay": output})
            }
            Client::Cursor => fields["tool_output"] = json!(json!({"exitCode": exit, "stdout": output}).to_string()),
            Client::Copilot => {
                fields["tool_result"] =
                    json!({"text_result_for_llm": format!("{output}\n<shellId: 0 completed with exit code {exit}>")})
            }
            Client::OpenCode => {
                fields["output"] = json!({"output": output, "metadata": {"output": output, "exit": exit}})
            }
            Client::Generic => (fields["exit_code"], fields["output"]) = (json!(exit), json!(output)),
        }
        self.event([name, "AfterTool", "postToolUse", "command", "tool.execute.after"], fields)
    }

    pub fn edit(&self, path: &str, old: &str, new: &str) -> String {
        let input = json!({"file_path": path, "old_string": old, "new_string": new});
        let signed = |sign, text: &str| text.lines().map(|line| format!("{sign}{line}\n")).collect::<String>();
        let patch = format!(
            "*** Begin Patch\n*** Update File: {path}\n@@\n{}{}*** End Patch",
            signed('-', old),
            signed('+', new)
        );
        let fields = match self.client {
            Client::OpenCode => json!({"input": {"tool": "edit", "args": input}}),
            Client::Claude | Client::Copilot => {
                json!({"tool_name": "Edit", "tool_input": input, "tool_use_id": fresh_id(), "tool_response": {"originalFile": old.repeat(30)}})
            }
            Client::Codex => {
                json!({"tool_name": "apply_patch", "tool_input": {"command": patch}, "tool_use_id": fresh_id()})
            }
            Client::Gemini => {
                json!({"tool_name": "replace", "tool_input": input, "tool_response": {"returnDisplay": {"originalContent": old.repeat(30)}}})
            }
            Client::Cursor => json!({"file_path": path, "edits": [input]}),
            Client::Generic => json!({"path": path, "old": old, "new": new}),
        };
        self.event(["PostToolUse", "AfterTool", "afterFileEdit", "edit", "tool.execute.after"], fields)
    }
}

pub fn mcp_call(tool: &str, query: &str, failure: &Failure) -> String {
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
    let call =
        json!({"name": tool, "arguments": {"query": query, "error": failure.output, "command": failure.command}});
    [("initialize", hello), ("tools/call", call)]
        .map(|(method, params)| format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})))
        .concat()
}
