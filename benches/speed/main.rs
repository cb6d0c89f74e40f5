//! Times whole processes of the release build, each alternating with `true`, and checks that each did its work.
//!
//! cargo bench [-- EPISODES...]. With ONCEBURNED_BENCH set to a folder, the stores are built there once and kept. With
//! ONCEBURNED_CORPUS set to one of recorded sessions, their calls are timed too.

#[expect(dead_code)]
#[path = "../accuracy/corpus.rs"]
mod corpus;
mod history;
#[cfg(all(feature = "semantic", feature = "internals"))]
mod meaning;
mod payloads;
mod real;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use history::{Failure, Words};
use onceburned::Client;
use payloads::Agent;

const RUNS: usize = 300;

pub struct Bench {
    binary: PathBuf,
    home: PathBuf,
    project: PathBuf,
}

/// What a run is given, and a word that its output must hold, or with `!` must not.
struct Run {
    input: String,
    expects: &'static str,
}

impl Bench {
    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", &self.home)
            .env("ONCEBURNED_HOME", self.home.join("memory"))
            .current_dir(&self.project);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    }

    fn onceburned(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(&self.binary);
        command.args(arguments);
        command
    }

    fn time(command: &mut Command, input: &str) -> (Duration, String) {
        let started = Instant::now();
        let mut child = command.spawn().unwrap();
        // `true` may be gone before its input is.
        drop(child.stdin.take().unwrap().write_all(input.as_bytes()));
        let output = child.wait_with_output().unwrap();
        let time = started.elapsed();
        assert!(output.status.success(), "{command:?}");
        (time, String::from_utf8(output.stdout).unwrap())
    }

    fn send(&self, client: Client, input: &str) -> String {
        Self::time(&mut self.onceburned(&["hook", client.name()]), input).1
    }

    /// The median and the 99th percentile, as multiples of `true`'s median.
    fn measure(
        &self,
        runs: usize,
        mut command: impl FnMut(usize) -> Command,
        mut prepare: impl FnMut(usize) -> Run,
    ) -> String {
        let (mut ours, mut floor) = (Vec::new(), Vec::new());
        for round in 0..runs {
            let Run { input, expects } = prepare(round);
            floor.push(Self::time(&mut self.command("/usr/bin/true"), &input).0);
            let (time, output) = Self::time(&mut command(round), &input);
            assert!(
                expects.strip_prefix('!').map_or(output.contains(expects), |word| !output.contains(word)),
                "{expects}: {input}\n{output}"
            );
            ours.push(time);
        }
        ours.sort();
        floor.sort();
        let (median, floor) = (ours[runs / 2], floor[runs / 2]);
        format!(
            "{:6.1} ({:5.2} ms, p99 {:.1})",
            median.div_duration_f64(floor),
            median.as_secs_f64() * 1e3,
            ours[runs * 99 / 100].div_duration_f64(floor)
        )
    }

    fn hooks(&self, client: Client, through_shell: bool, episodes: usize) {
        // As `init` writes it.
        let line = format!("'{}' hook {}; exit 0", self.binary.display(), client.name());
        let command = |_| {
            if !through_shell {
                return self.onceburned(&["hook", client.name()]);
            }
            let mut shell = self.command(if client == Client::Claude { "/bin/sh" } else { "/bin/bash" });
            shell.args(["-c", &line]);
            shell
        };
        let mut words = Words::fresh();
        let agent = |round: usize| Agent::new(self, client, round);
        let row = |name: &str, runs: usize, prepare: &mut dyn FnMut(usize) -> Run| {
            if env::var("ONCEBURNED_ROWS").is_ok_and(|rows| !name.contains(&rows)) {
                return;
            }
            let figures =
                self.measure(if through_shell || client != Client::Claude { runs / 3 } else { runs }, command, prepare);
            println!(
                "{episodes:>7}  {:<8}{:<6}{name:<26}{figures}",
                client.name(),
                if through_shell { "shell" } else { "" }
            );
        };
        let quiet = |input| Run { input, expects: "![onceburned]" };
        let failure = |agent: Agent, failure: &Failure| agent.command(&failure.command, 1, &failure.output);

        let worker = agent(0);
        row("before a call", RUNS, &mut |round| quiet(worker.before(&words.passing_call(round).0)));
        row("after a passing call", RUNS, &mut |round| {
            let (command, output) = words.passing_call(round);
            quiet(worker.command(&command, 0, &output))
        });
        row("output of real sizes", RUNS, &mut |round| {
            // The deciles of real outputs, and their 99th percentile.
            let size = [0, 30, 110, 200, 340, 560, 960, 1_700, 3_800, 16_000][round % 10];
            quiet(worker.command("./scripts/sync --all 2>&1 | tail -400", 0, &words.noisy_log(size)))
        });
        for size in [30, 180] {
            row(&format!("a noisy log of {size} KB"), RUNS / 3, &mut |_| {
                quiet(worker.command("./scripts/soak --workers 16", 0, &words.noisy_log(size * 1000)))
            });
        }
        row("after an edit", RUNS, &mut |_| quiet(worker.edit(&words.path("rs"), &words.code(6), &words.code(8))));
        row("a failure, with recall", RUNS, &mut |round| Run {
            input: failure(agent(round), &history::failure(round * 7919 % episodes)),
            expects: "Met before",
        });
        row("a failure that is new", RUNS, &mut |round| Run {
            input: failure(agent(round), &words.failure(round)),
            expects: "",
        });
        row("a prompt", RUNS, &mut |round| Run { input: agent(round).prompt(&words.sentence(12)), expects: "" });
        row("session start", RUNS, &mut |round| {
            // A rule that no agent has a use for would fade.
            let user = agent(round);
            self.send(client, &user.start());
            self.send(client, &user.command("uv run pytest", 0, "1 passed"));
            Run { input: agent(round).start(), expects: "Known in this project" }
        });
        row("stop, with nothing new", RUNS, &mut |_| quiet(worker.stop()));
        // The second has enough of them that every stop writes the index.
        for (name, runs, lessons) in [("stop, with new episodes", RUNS / 5, 4), ("stop, with many", RUNS / 30, 32)] {
            row(name, runs, &mut |round| {
                for failure in (0..lessons).map(|number| words.failure(round + number)) {
                    self.send(client, &worker.command(&failure.command, 1, &failure.output));
                    self.send(client, &worker.edit(&failure.file, &failure.old, &failure.new));
                    self.send(client, &worker.command(&failure.command, 0, ""));
                }
                quiet(worker.stop())
            });
        }
        if env::var("ONCEBURNED_ROWS").is_err() {
            let recorded =
                Self::time(&mut self.onceburned(&["timeline", "--client", client.name(), "--limit", "200"]), "").1;
            assert!(recorded.lines().count() >= 200 && !self.home.join("memory/faults.jsonl").exists());
        }
    }

    fn commands(&self, episodes: usize) {
        let (mut words, none) = (Words::fresh(), |expects| move |_| Run { input: String::new(), expects });
        let row = |name: &str, figures: String| println!("{episodes:>7}  {name:<40}{figures}");
        for (command, expects) in
            [("show", "Lessons"), ("stats", "success rate"), ("timeline", "ok"), ("handoff", "Check")]
        {
            row(command, self.measure(30, |_| self.onceburned(&[command]), none(expects)));
        }
        let known = |round| history::failure(4 * round + 3).output;
        row("search", self.measure(30, |round| self.onceburned(&["search", &known(round)]), none("matched")));
        row("explain TASK", self.measure(30, |_| self.onceburned(&["explain", &words.sentence(9)]), none("told")));
        if cfg!(feature = "mcp") {
            for tool in ["search", "fix_for_error", "project_context", "timeline"] {
                let call = |round| Run {
                    input: payloads::mcp_call(tool, &known(round), &history::failure(round)),
                    expects: "Recorded data",
                };
                row(&format!("mcp {tool}, with start-up"), self.measure(30, |_| self.onceburned(&["mcp"]), call));
            }
        }
        let listed: serde_json::Value = Self::time(&mut self.onceburned(&["show", "--json"]), "").1.parse().unwrap();
        row(
            "forget ID",
            self.measure(
                3,
                |round| self.onceburned(&["forget", &listed["episodes"][round]["id"].to_string()]),
                none("Erased 1"),
            ),
        );
        let (time, export) = Self::time(&mut self.onceburned(&["export"]), "");
        row("export", format!("{time:.2?} for {} records", export.lines().count()));
        let (file, empty) = (self.home.join("export.jsonl"), self.home.join("empty"));
        fs::write(&file, export).unwrap();
        row(
            "import",
            format!(
                "{:.2?}",
                Self::time(self.onceburned(&["import", file.to_str().unwrap()]).env("ONCEBURNED_HOME", empty), "").0
            ),
        );
    }

    fn triggers(&self, episodes: usize) {
        let (mut words, agent) = (Words::fresh(), Agent::new(self, Client::Claude, 0));
        for count in [0, 200] {
            for number in 0..count {
                let pattern =
                    format!("{} * branch{number}", ["git push", "cargo publish", "npm run", "cat"][number % 4]);
                Self::time(&mut self.onceburned(&["remember", &words.sentence(8), "--before", &pattern]), "");
            }
            let call = |round| Run { input: agent.before(&words.passing_call(round).0), expects: "![onceburned]" };
            let figures = self.measure(RUNS, |_| self.onceburned(&["hook", "claude"]), call);
            println!("{episodes:>7}  {:<40}{figures}", format!("before a call, with {count} triggers"));
        }
    }

    /// Through one `hook generic`, so that only the cost of a step is seen.
    fn long_session(&self, steps: usize) {
        let (agent, mut words) = (Agent::new(self, Client::Generic, 0), Words::fresh());
        let mut events = Vec::new();
        for round in 0..steps / 5 {
            let (failure, (command, output)) = (words.failure(round), words.passing_call(round));
            events.extend([
                agent.before(&command),
                agent.command(&command, 0, &output),
                agent.command(&failure.command, 1, &failure.output),
            ]);
            events.extend([
                agent.edit(&failure.file, &failure.old, &failure.new),
                agent.command(&failure.command, 0, ""),
                agent.command("git status", 0, ""),
            ]);
        }
        let file = self.home.join("events");
        fs::write(&file, events.join("\n")).unwrap();
        let started = Instant::now();
        let output = self.onceburned(&["hook", "generic"]).stdin(fs::File::open(file).unwrap()).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap().lines().count(), events.len());
        println!("a session of {steps} steps: {:.2?}", started.elapsed());
    }
}

fn size(folder: &Path) -> u64 {
    walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.metadata().ok())
        .map(|found| found.len())
        .sum()
}

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let kept = env::var_os("ONCEBURNED_BENCH").map_or(scratch.path().join("stores"), PathBuf::from);
    let binary = env::var_os("ONCEBURNED_BINARY").map_or(env!("CARGO_BIN_EXE_onceburned").into(), PathBuf::from);
    let mut sizes: Vec<usize> = env::args().filter_map(|argument| argument.parse().ok()).collect();
    if sizes.is_empty() {
        sizes = vec![1_000, 100_000];
    }
    println!("binary: {:.2} MB", size(&binary) as f64 / 1e6);
    for episodes in sizes {
        let (project, built) = (kept.join("project"), kept.join(episodes.to_string()));
        if !built.exists() {
            history::build(&built, &project, episodes);
        }
        #[cfg(feature = "semantic")]
        {
            let mut download = Command::new(&binary);
            download.args(["semantic", "download", "--dir"]).arg(kept.join("model")).env("HOME", &kept);
            assert!(download.env("ONCEBURNED_HOME", &built).status().unwrap().success());
            #[cfg(feature = "internals")]
            println!("HNSW finds {:.3} of the exact top 10", meaning::hnsw_recall(&built, &kept.join("model")));
        }
        println!("store of {episodes} episodes: {:.1} MB", size(&built) as f64 / 1e6);
        let bench = Bench { binary: binary.clone(), home: scratch.path().join(episodes.to_string()), project };
        fs::create_dir(&bench.home).unwrap();
        assert!(Command::new("cp").arg("-R").arg(&built).arg(bench.home.join("memory")).status().unwrap().success());
        assert!(Command::new("sync").status().unwrap().success());
        Bench::time(&mut bench.onceburned(&["config", "set", "guard.enabled", "true"]), "");
        bench.hooks(Client::Claude, false, episodes);
        env::var_os("ONCEBURNED_CORPUS").inspect(|folder| real::calls(&bench, Path::new(folder), episodes));
        if env::var("ONCEBURNED_ROWS").is_ok() {
            continue;
        }
        for client in
            [Client::Codex, Client::Gemini, Client::Cursor, Client::Copilot, Client::OpenCode, Client::Generic]
        {
            bench.hooks(client, false, episodes);
        }
        [Client::Claude, Client::Codex, Client::Gemini]
            .into_iter()
            .for_each(|client| bench.hooks(client, true, episodes));
        bench.commands(episodes);
        bench.triggers(episodes);
        [1_000, 10_000].into_iter().for_each(|steps| bench.long_session(steps));
    }
}
