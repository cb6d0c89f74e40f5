//! Made-up but varied work, and a store that has learned a year of it.

use std::path::Path;

use onceburned::{Action, End, Event, EventKind, FileEdit, Home, Memory, Outcome, Source, Time};

const DAY: i64 = 24 * 3600 * 1000;

pub struct Words(fastrand::Rng);

pub struct Failure {
    pub command: String,
    pub output: String,
    pub file: String,
    pub old: String,
    pub new: String,
}

/// The same for the same number.
pub fn failure(number: usize) -> Failure {
    Words(fastrand::Rng::with_seed(number as u64)).failure(number)
}

impl Words {
    pub fn fresh() -> Self {
        Self(fastrand::Rng::new())
    }

    /// Out of 20,000, a few of them very common, as in real text.
    fn word(&mut self) -> String {
        let rank = 20_000_f64.powf(self.0.f64()) as usize + 400;
        [rank % 20, rank / 20 % 20, rank / 400 % 20, rank / 8000]
            .map(|digit| format!("{}{}", b"bcdfghjklmnpqrstvwxz"[digit] as char, b"aeiou"[digit % 5] as char))
            .concat()
    }

    fn name(&mut self) -> String {
        format!("{}_{}_{}", self.word(), self.word(), (0..5).map(|_| self.0.lowercase()).collect::<String>())
    }

    pub fn sentence(&mut self, words: usize) -> String {
        (0..words).map(|_| self.word()).collect::<Vec<_>>().join(" ")
    }

    pub fn path(&mut self, extension: &str) -> String {
        format!("src/module{}/{}.{extension}", self.0.u8(..20), self.word())
    }

    pub fn code(&mut self, lines: usize) -> String {
        (0..lines).map(|_| format!("    let {} = {}(&self.{})?;\n", self.word(), self.name(), self.word())).collect()
    }

    /// In about the proportions of real sessions, where most commands only look.
    pub fn passing_call(&mut self, round: usize) -> (String, String) {
        let tests = |words: &mut Self| {
            (0..25).map(|_| format!("test {} ... ok\n", words.name())).collect::<String>()
                + "\ntest result: ok. 25 passed; 0 failed; 0 ignored"
        };
        match round % 8 {
            0 => (format!("sed -n '1,120p' {}", self.path("rs")), self.code(120)),
            1 => (format!("grep -rn '{}' src | head -20", self.word()), self.code(20)),
            2 => ("git status --short && git diff --stat".into(), format!(" M {}\n 1 file changed", self.path("rs"))),
            3 => ("cargo test 2>&1 | tail -30".into(), tests(self)),
            4 => (
                format!("cd api && npm run build -- --filter {}", self.word()),
                "> build\n> tsc -p .\n\nCompiled successfully in 2.1s".into(),
            ),
            5 => (
                format!("git add -A && git commit -m \"$(cat <<'EOF'\n{}\nEOF\n)\"", self.sentence(30)),
                "[main 3f2a9c8] done\n 2 files changed".into(),
            ),
            6 => (format!("python3 scripts/{}.py --limit 5", self.word()), self.sentence(60)),
            _ => ("ls -la src".into(), self.code(15)),
        }
    }

    /// Of a run that passes, though most lines hold words of failure.
    pub fn noisy_log(&mut self, bytes: usize) -> String {
        let mut log = String::new();
        while log.len() < bytes {
            let (number, name) = (self.0.u8(..32), self.word());
            log += &match self.0.u8(..8) {
                0 => {
                    format!("[WARN] queue {name}: connection refused, cannot reach replica {number}, trying the next\n")
                }
                1 => format!("2027-01-02T10:00:{number:02}Z INFO {name} expected {number} rows, found none missing\n"),
                2 => format!("{}\n", self.sentence(9)),
                _ => {
                    format!("worker {number} retry failed, error count below limit, request will be attempted again\n")
                }
            };
        }
        log
    }

    pub fn failure(&mut self, kind: usize) -> Failure {
        let (name, line, old) = (self.name(), self.0.u16(1..900), self.code(1));
        let file = self.path(["rs", "ts", "py", "go"][kind % 4]);
        let (command, output) = match kind % 4 {
            0 => (
                "cargo build 2>&1",
                format!(
                    "   Compiling shop v0.1.0\nerror[E0425]: cannot find value `{name}` in this scope\n --> {file}:{line}:9\n  |\n{line} |{old}  |     ^^^ not found in this scope\n\nerror: could not compile `shop` (lib) due to 1 previous error"
                ),
            ),
            1 => (
                "npx tsc --noEmit",
                format!(
                    "{file}({line},7): error TS2339: Property '{name}' does not exist on type 'Cart'.\n\nFound 1 error."
                ),
            ),
            2 => (
                "python3 main.py",
                format!(
                    "Traceback (most recent call last):\n  File \"main.py\", line 3, in <module>\n    run()\n  File \"{file}\", line {line}, in run\n{old}RuntimeError: {} for '{name}'",
                    self.sentence(6)
                ),
            ),
            _ => ("go vet ./...", format!("# example.com/shop\n{file}:{line}:2: undefined: {name}")),
        };
        Failure { command: command.into(), output, file, new: format!("let {name} = {}();\n{old}", self.name()), old }
    }
}

/// Through the library, all in one project, which is the worst case.
pub fn build(data: &Path, project: &Path, episodes: usize) {
    std::fs::create_dir_all(project.join(".git")).unwrap();
    std::fs::write(project.join(".git/config"), "[remote \"origin\"]\nurl = git@example.com:acme/shop.git\n").unwrap();
    let memory = Memory::open(Home { user: data.into(), data: data.into(), config: data.into() }).unwrap();
    let (now, mut words) = (Time::now(), Words::fresh());
    let ran = |command: &str, code, output: &str| {
        EventKind::After(Action::Shell(command.into()), Outcome::new(output, End::Exit(code)))
    };
    let mut events_of = |session: usize| {
        let mut kinds = vec![EventKind::Prompt(words.sentence(2))];
        if session.is_multiple_of(10) {
            kinds = vec![
                EventKind::Prompt(words.sentence(10)),
                ran("python -m pytest", 127, "bash: python: command not found"),
                ran("uv run pytest", 0, "1 passed"),
            ];
        }
        for Failure { command, output, file, old, new } in (session * 5..session * 5 + 5).map(failure) {
            let edit =
                EventKind::After(Action::Edits(vec![FileEdit { path: file, old: Some(old), new }]), Outcome::default());
            kinds.extend([ran(&command, 1, &output), edit, ran(&command, 0, "")]);
        }
        let began = now.0 - 365 * DAY + (session * 5) as i64 * 364 * DAY / episodes as i64;
        kinds.into_iter().chain([EventKind::Stop]).zip(began..).map(move |(kind, at)| Event {
            source: Source { client: "claude", at: Time(at), ..Source::new(session.to_string(), project) },
            kind,
        })
    };
    // Old steps are pruned after each part, so the file stays as small as a year of use would leave it.
    for sessions in (0..episodes / 5).collect::<Vec<_>>().chunks(2000) {
        memory.replay(sessions.iter().flat_map(|&session| events_of(session))).unwrap();
    }
}
