//! A scratch home with one project, and agents that send captured payloads.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use onceburned::{Home, Memory};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_onceburned");
pub const DAY: i64 = 24 * 3600 * 1000;
pub const PORT_ERROR: &str = "checking port\nerror: expected port 8080, found 80";

pub struct Sandbox {
    pub dir: TempDir,
    pub home: PathBuf,
    pub project: PathBuf,
    pub env: Vec<(&'static str, String)>,
}

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(path)
}

pub fn payload(name: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(&format!("payloads/{name}.json"))).unwrap()).unwrap()
}

pub fn write(path: impl AsRef<Path>, text: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let home = if cfg!(windows) { dir.path().to_owned() } else { dir.path().canonicalize().unwrap() }.join("home");
        let mut sandbox = Self { dir, project: PathBuf::new(), home, env: Vec::new() };
        sandbox.project = sandbox.repository("code/shop", "git@example.com:acme/shop.git");
        sandbox
    }

    pub fn repository(&self, path: &str, remote: &str) -> PathBuf {
        let root: PathBuf = self.home.join(path).components().collect();
        write(root.join(".git/config"), format!("[remote \"origin\"]\n\turl = {remote}\n"));
        root
    }

    pub fn data(&self) -> PathBuf {
        self.home.join("memory")
    }

    pub fn memory(&self) -> Memory {
        Memory::open(Home { user: self.home.clone(), data: self.data(), config: self.data() }).unwrap()
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.data().join("memory.db")).unwrap()
    }

    /// Nothing of the real environment gets through.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.project).env("HOME", &self.home).env("USERPROFILE", &self.home);
        command.env("ONCEBURNED_HOME", self.data()).env("PATH", "/usr/local/bin:/usr/bin:/bin").envs(self.env.clone());
        command.envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.program(BINARY).args(arguments).spawn().unwrap()
    }

    pub fn pipe(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Output {
        finish(self.spawn(arguments), input.as_ref())
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        let output = self.pipe(arguments, "");
        assert!(output.status.success(), "{arguments:?}: {}{}", text(&output.stdout), text(&output.stderr));
        text(&output.stdout)
    }

    /// Returns all that it printed.
    #[track_caller]
    pub fn fails(&self, arguments: &[&str]) -> String {
        let output = self.pipe(arguments, "");
        assert!(matches!(output.status.code(), Some(1 | 2)) && !output.stderr.is_empty(), "{arguments:?}: {output:?}");
        text(&output.stdout) + &text(&output.stderr)
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[arguments, &["--json"]].concat())).unwrap()
    }

    /// Every hook in every test must exit 0 and keep off stderr.
    #[track_caller]
    pub fn hook(&self, client: &str, input: impl AsRef<[u8]>) -> Value {
        let output = self.pipe(&["hook", client], input);
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        if output.stdout.is_empty() { Value::Null } else { serde_json::from_slice(&output.stdout).unwrap() }
    }

    pub fn explain(&self, client: &str, payload: &Value) -> Value {
        let output = self.pipe(&["explain", "--event", "-", "--json", "--client", client], payload.to_string());
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }

    pub fn episodes(&self, outcome: &str) -> Vec<Value> {
        let all = self.json(&["show", "--all", "--limit", "10000"]);
        all["episodes"].as_array().unwrap().iter().filter(|episode| episode["outcome"] == outcome).cloned().collect()
    }

    pub fn steps(&self) -> Vec<Value> {
        self.json(&["timeline", "--all", "--limit", "100000"]).as_array().unwrap().clone()
    }

    /// Every byte that we wrote.
    pub fn stored(&self) -> String {
        let files =
            walkdir::WalkDir::new(self.data()).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        files.map(|file| text(&fs::read(file.path()).unwrap())).collect()
    }

    pub fn agent(&self) -> Agent<'_> {
        self.agent_in(&self.project)
    }

    pub fn agent_in(&self, cwd: &Path) -> Agent<'_> {
        Agent { sandbox: self, session: fresh_id("session"), cwd: cwd.into(), sub_agent: None }
    }
}

pub fn finish(mut child: Child, input: &[u8]) -> Output {
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        // The program may rightly stop reading.
        scope.spawn(move || stdin.write_all(input).is_ok());
        child.wait_with_output().unwrap()
    })
}

fn fresh_id(kind: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("{kind}_{:024}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// One session of Claude Code. Each call returns what its model is told.
pub struct Agent<'a> {
    pub sandbox: &'a Sandbox,
    pub session: String,
    pub cwd: PathBuf,
    pub sub_agent: Option<&'static str>,
}

impl Agent<'_> {
    /// A captured payload, with `changes` at these JSON pointers.
    pub fn payload(&self, name: &str, changes: &[(&str, Value)]) -> Value {
        let mut payload = payload(&format!("claude/{name}"));
        (payload["session_id"], payload["cwd"]) = (json!(self.session), json!(self.cwd));
        payload["agent_id"] = json!(self.sub_agent);
        if payload["tool_use_id"].is_string() {
            payload["tool_use_id"] = json!(fresh_id("toolu"));
        }
        for (pointer, value) in changes {
            *payload.pointer_mut(pointer).unwrap() = value.clone();
        }
        payload
    }

    pub fn send(&self, payload: &Value) -> String {
        let reply = self.sandbox.hook("claude", payload.to_string());
        let output = &reply["hookSpecificOutput"];
        assert!(
            output.is_null()
                || output["hookEventName"] == payload["hook_event_name"] && output["permissionDecision"] != "allow"
        );
        output["additionalContext"].as_str().or(output["permissionDecisionReason"].as_str()).unwrap_or_default().into()
    }

    pub fn event(&self, name: &str) -> String {
        self.send(&self.payload(name, &[]))
    }

    pub fn start(&self) -> String {
        self.event("SessionStart.startup")
    }

    pub fn prompt(&self, prompt: &str) -> String {
        self.send(&self.payload("UserPromptSubmit", &[("/prompt", json!(prompt))]))
    }

    pub fn before(&self, command: &str) -> String {
        self.send(&self.payload("PreToolUse.shell-exit-3", &[("/tool_input/command", json!(command))]))
    }

    pub fn result(&self, command: &str, exit: i32, output: &str) -> Value {
        let command = ("/tool_input/command", json!(command));
        match exit {
            0 => self.payload("PostToolUse.shell-success", &[command, ("/tool_response/stdout", json!(output))]),
            _ => self.payload(
                "PostToolUseFailure.shell-exit-3",
                &[command, ("/error", json!(format!("Exit code {exit}\n{output}")))],
            ),
        }
    }

    pub fn pass(&self, command: &str, output: &str) -> String {
        self.send(&self.result(command, 0, output))
    }

    pub fn fail(&self, command: &str, output: &str) -> String {
        self.send(&self.result(command, 1, output))
    }

    pub fn hang(&self, command: &str) -> String {
        self.send(&self.payload("PostToolUse.shell-timeout", &[("/tool_input/command", json!(command))]))
    }

    pub fn edit(&self, path: &str, old: &str, new: &str) -> String {
        let file = self.cwd.join(path);
        write(&file, new);
        self.send(&self.payload(
            "PostToolUse.edit",
            &[("/tool_input", json!({"file_path": file, "old_string": old, "new_string": new}))],
        ))
    }

    /// Fails, edits and passes. Returns what it was told at the failure.
    pub fn fix_port(&self) -> String {
        let told = self.fail("sh check.sh", PORT_ERROR);
        self.edit("app.conf", "PORT=80", "PORT=8080");
        self.pass("sh check.sh", "ok: 1 passed");
        told
    }

    /// Likewise, with a changed command.
    pub fn fix_python(&self) -> String {
        let told = self.fail("python -m pytest", "/bin/bash: line 1: python: command not found");
        self.pass(".venv/bin/python -m pytest", "3 passed in 0.1s");
        told
    }
}
