//! What is kept, what is not, and what recorded text can do.

use std::fs;

use serde_json::json;

use crate::sandbox::*;
use crate::syntaxes::{BARE, IN_EXPRESSION, QUOTED};

/// Made here, so that no scanner takes this file for a leak.
fn token() -> String {
    ["ghp", "_R8kq2ZxT41mVb7YwN3cLs9HdJ5fGa0PeUi6o"].concat()
}

fn leak_everywhere(agent: &Agent) -> Vec<String> {
    let token = token();
    agent.prompt(&format!("Deploy with {token}, the password is Sw0rdfishA"));
    for command in [
        "mysql -u root -pSw0rdfishB shop",
        "curl -u admin:Sw0rdfishC https://example.com",
        "PGPASSWORD=Sw0rdfishD psql",
        "deploy --password Sw0rdfishE",
        "deploy --token \\\n  'Sw0rdfishF two'",
        "git clone https://me:Sw0rdfishG@example.com/a.git",
        "echo ANYTHING=Sw0rdfishH >> .env && make",
    ] {
        agent.fail(command, &format!("error: login with {token} failed at 3f2a9c81d07b5e6f3f2a9c81d07b5e6f3f2a9c81"));
    }
    agent.fail("login --password Sw0rdfishI", "error: Sw0rdfishI was not accepted");
    agent.fail("cat .env; ./start", "error=Sw0rdfishJ is invalid");
    agent.fail("./start", &format!("error: {}{token}", "x ".repeat(130)));
    agent.fail("./start", "error: bad key gh\x1b[1mp_Sw0rdfishKSw0rdfishKSw0rdfishK");
    agent.fail("make", "error: cannot log in");
    for command in [
        format!("./fetch > out/{token}.json"),
        format!("cd {token} && ./fetch"),
        "echo Sw0rdfishQ | docker login --password-stdin".into(),
        "printf Sw0rdfishR > .env".into(),
        "sed -i 's/A=1/A=Sw0rdfishS/' .env".into(),
        "./unlock <<< Sw0rdfishT".into(),
        "yq -n '.password = \"Sw0rdfishU\"' > a.yaml".into(),
    ] {
        agent.fail(&command, "error: not now");
        agent.pass(&command, "");
    }
    agent.edit("config.py", "x", &format!("api_key = \"Sw0rdfishL\"\nTOKEN = '{token}'"));
    agent.edit(".env.local", "A=1", "A=Sw0rdfishM");
    agent.edit("key.py", "x", "-----BEGIN RSA PRIVATE KEY-----\nSw0rdfishN\n-----END RSA PRIVATE KEY-----");
    agent.pass("make", "");
    agent.before(&format!("TOKEN={token} rm -rf /"));
    agent.event("SessionEnd.other");
    vec![token[4..12].into(), "Sw0rdfish".into()]
}

#[test]
fn no_secret_reaches_the_disk() {
    let sandbox = Sandbox::new();
    let secrets = leak_everywhere(&sandbox.agent());
    sandbox.ok(&["remember", "staging has password=Sw0rdfishO"]);
    sandbox.hook("claude", "{\"password\": \"Sw0rdfishP");
    let stored = sandbox.stored();
    for secret in secrets {
        assert!(
            !stored.contains(&secret),
            "{}",
            stored.split_once(&secret).map_or(String::new(), |(a, b)| format!(
                "{}<>{}",
                &a[a.ceil_char_boundary(a.len().saturating_sub(80))..],
                &b[..b.floor_char_boundary(20)]
            ))
        );
    }
    assert_has(&stored, &["3f2a9c81d07b5e6f3f2a9c81d07b5e6f3f2a9c81", "[REDACTED]"]);
}

#[test]
fn no_secret_reaches_the_spool() {
    let sandbox = Sandbox::new();
    write(sandbox.data().join("memory.db"), "not a database, but long enough to be taken for one");
    let secrets = leak_everywhere(&sandbox.agent());
    assert!(std::fs::read_dir(sandbox.data().join("spool")).unwrap().count() > 10);
    assert_lacks(&sandbox.stored(), &[&secrets[0], &secrets[1]]);
}

#[test]
fn only_excerpts_are_kept() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.prompt(&format!("{} the end of the prompt", "word ".repeat(30)));
    agent.edit("a.rs", "before", "an edit with no failure open");
    agent.pass("cat notes.txt", "the whole output");
    agent.pass("git commit -m 'a long private message'", "");
    agent.send(&agent.payload("Stop", &[("/last_assistant_message", json!("a completion"))]));
    assert_lacks(
        &sandbox.stored(),
        &["end of the prompt", "no failure open", "whole output", "private message", "a completion"],
    );
}

#[test]
fn the_off_switches_work() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("ONCEBURNED_DISABLE", "1".into()));
    sandbox.agent().fix_port();
    assert!(!sandbox.data().exists());
    sandbox.env.clear();

    sandbox.ok(&["config", "set", "privacy.excerpts", "false"]);
    sandbox.ok(&["config", "set", "privacy.ignore", &format!("['{}']", sandbox.home.join("clients").display())]);
    let agent = sandbox.agent();
    agent.prompt("Mend the Falcon port");
    agent.fix_port();
    sandbox.agent_in(&sandbox.repository("clients/bank", "x:y")).fail("make", "error: vault door");
    agent.fail("cd ../../clients/bank && make", "error: vault door");
    agent.edit("../../clients/bank/vault.rs", "a", "b");
    assert_lacks(&sandbox.stored(), &["Falcon", "PORT=8080", "vault"]);
    assert_has(&sandbox.agent().fail("sh check.sh", PORT_ERROR), &["worked: an edit in app.conf"]);
}

#[cfg(unix)]
#[test]
fn files_are_owner_only_and_none_is_in_the_project() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    sandbox.ok(&["init"]);
    sandbox.agent().fix_python();
    sandbox.ok(&["doctor", "--repair"]);
    sandbox.hook("claude", "{");
    for entry in walkdir::WalkDir::new(sandbox.data()).into_iter().flatten() {
        assert_eq!(entry.path().metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
    }
    assert_eq!(walkdir::WalkDir::new(&sandbox.project).into_iter().count(), 3, "the folder, .git and its config");
}

#[test]
fn forget_erases_the_bytes() {
    for selector in [&["--matching", "EXPECTED PORT"][..], &["--all"], &["--project"], &["--before", "2999-01-01"], &[]]
    {
        let sandbox = Sandbox::new();
        (0..2).for_each(|_| drop(sandbox.agent().fix_port()));
        sandbox.pipe(&["doctor", "--repair"], "");
        let id = sandbox.episodes("resolved")[0]["id"].to_string();
        let by_id = [id.as_str()];
        let arguments = [&["forget"][..], if selector.is_empty() { &by_id[..] } else { selector }].concat();
        assert_eq!(sandbox.json(&[&arguments[..], &["--dry-run"]].concat())["count"], 1);
        if !selector.is_empty() {
            assert_has(&sandbox.fails(&arguments), &["--yes"]);
        }
        assert_has(&sandbox.stored(), &["expected port", "PORT=8080"]);
        assert_eq!(sandbox.json(&[&arguments[..], &["--yes"]].concat())["count"], 1);
        assert_lacks(&sandbox.stored(), &["expected port", "PORT=8080"]);
        assert_eq!(sandbox.json(&["search", "port"]), json!([]));
        assert_eq!(sandbox.agent().fail("sh check.sh", PORT_ERROR), "");
    }
}

#[test]
fn forget_takes_only_what_it_is_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    sandbox.agent_in(&sandbox.repository("other", "x:y")).fix_port();
    let id = sandbox.episodes("resolved")[0]["id"].to_string();
    assert_has(&sandbox.fails(&["forget", &id, "999"]), &["no record #999"]);
    sandbox.fails(&["forget"]);
    sandbox.fails(&["forget", "--matching", "", "--yes"]);
    assert_eq!(sandbox.json(&["forget", "--before", "2020-01-01", "--yes"])["count"], 0);
    sandbox.ok(&["forget", "--project", "--yes"]);
    assert_eq!(
        sandbox.episodes("resolved").iter().map(|episode| episode["project"].clone()).collect::<Vec<_>>(),
        ["y"]
    );
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs strace"]
fn there_is_no_socket_and_no_write_outside_our_folders() {
    let sandbox = Sandbox::new();
    let (agent, trace, history) = (sandbox.agent(), sandbox.dir.path().join("trace"), fixture("history"));
    let events = [
        agent.result("sh check.sh", 1, PORT_ERROR),
        agent.payload("PostToolUse.edit", &[]),
        agent.result("sh check.sh", 0, "ok"),
        agent.payload("Stop", &[]),
    ];
    let hooks = events.iter().map(|event| (vec!["hook", "claude"], event.to_string()));
    let commands =
        ["init", "search port", "stats", "remember x", "export", "doctor --repair", "forget --all --yes", "uninstall"];
    let commands = commands
        .into_iter()
        .map(|command| command.split(' ').collect())
        .chain([vec!["learn", history.to_str().unwrap()]]);
    let writing = regex_lite::Regex::new(
        r"O_WRONLY|O_RDWR|O_CREAT|^\d+ +(mkdir|rename|unlink|link|symlink|rmdir|chmod|fchmodat|truncate)",
    )
    .unwrap();
    let mut writes = 0;
    for (arguments, input) in hooks.chain(commands.map(|arguments| (arguments, String::new()))) {
        let traced = sandbox
            .program("strace")
            .args(["-f", "-y", "-e", "trace=%file,%network", "-o"])
            .arg(&trace)
            .arg(BINARY)
            .args(&arguments)
            .spawn()
            .unwrap();
        assert!(finish(traced, input.as_bytes()).status.success(), "{arguments:?}");
        for call in std::fs::read_to_string(&trace).unwrap().lines() {
            assert_lacks(call, &[" socket(", " connect("]);
            if writing.is_match(call) && !call.contains("/dev/null") {
                assert!(
                    [sandbox.data(), sandbox.home.join(".claude")]
                        .iter()
                        .any(|folder| call.contains(folder.to_str().unwrap())),
                    "{arguments:?}: {call}"
                );
                writes += 1;
            }
        }
    }
    assert!(writes > 20);
}

#[test]
fn a_secret_known_only_from_its_surroundings_is_not_kept() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("sh check.sh", PORT_ERROR);
    agent.pass("PGPASSWORD=hunterzwei python3 -c 'connect(\"db\", \"hunterzwei\")'", "");
    agent.pass("python3 -c \"open('.env','w').write('STRIPE=plainvalue')\"", "");
    agent.pass("python3 -c 'print(\"STRIPE=printedvalue\")' > .env", "");
    agent.pass("dotenvx set STRIPE 'first\nargumentvalue' -f .env", "");
    agent.pass("curl localhost/db -d '{\n \"db\": \"bodyvalue\"\n}'", "");
    agent.pass("deployctl set --private-key '\nflagvalue\n'", "");
    agent.edit("db.sh", "true", "mysql -u root \\\n  -pcontinuedpw shop");
    agent.edit("pod.yaml", "env:", "env:\n- name: DB_PASSWORD\n  value: secondline");
    agent.fail("export $(cat .env | xargs) && make", "bash: export: `correct-horse': not a valid identifier");
    agent.fail("tool sync", "error: invalid token 'aZ3kQ9xLm2PvT7wRb'");
    agent.pass("onceburned forget --matching zetacorp -y", "Erased 0 records.");
    let secrets = ["hunterzwei", "plainvalue", "continuedpw", "secondline", "correct-horse", "aZ3kQ9xLm2", "zetacorp"];
    assert_lacks(&sandbox.stored(), &secrets);
    assert_lacks(&sandbox.stored(), &["printedvalue", "argumentvalue", "bodyvalue", "flagvalue"]);

    for (command, error) in [
        ("source .env && make", ".env: line 2: tailword: command not found"),
        ("zsh run.sh", ".env:2: command not found: tailword"),
        ("docker compose up", "failed to read /x/.env: line 2: unexpected character in variable name \"tailword!\""),
        ("psql postgres://u:p@tailword@h/x", "psql: error: could not translate host name \"tailword@h\""),
        ("curl -H 'Cookie: session=tailword' x", "error: bad session tailword"),
    ] {
        agent.fail(command, error);
        assert!(!sandbox.stored().contains("tailword"), "{command}");
    }
}

#[test]
fn a_line_that_runs_elsewhere_keeps_no_more_than_a_local_one() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    for line in [
        "ssh box 'echo STRIPE=plumcactus > .env'",
        "ssh -p 22 box 'cd app\necho plumcactus > notes.txt\nmake'",
        "ssh box \"cd app\ncurl -d '{\n\\\"db\\\": \\\"plumcactus\\\"}' localhost\"",
        "ssh box bash <<'END'\ncat > app.conf <<'FILE'\nplumcactus\nFILE\nmake\nEND",
        "ssh box bash <<'END'\nmysql -u root -pplumcactus shop\nEND",
        "ssh box bash <<'END'\necho plumcactus | sudo -S make\nEND",
        "ssh box bash <<'END'\npython3 -c 'connect(\"plumcactus\")'\nEND",
        "ssh box 'bash setup.sh' <<< plumcactus",
        "ssh box 'sh -c \"cat > a.conf\"' <<'END'\nplumcactus\nEND",
        "ssh box sudo -S bash <<'END'\nplumcactus\nmake\nEND",
        "ssh box bash <<'END'\ndocker exec app sh -c 'echo plumcactus > notes.txt'\nEND",
        "ssh box \"docker exec app sh -c 'echo plumcactus > .env'\"",
        "ssh router <<'END'\nenable\nplumcactus\nEND",
        "docker exec db psql -c 'CREATE USER ann\nWITH plumcactus'",
        "docker exec app sh -c 'printf plumcactus >> server.pem'",
    ] {
        agent.fail(line, PORT_ERROR);
        assert!(!sandbox.stored().contains("plumcactus"), "{line}");
    }
    agent.fail("ssh box 'cat .env; false'", "MOTTO=error plumcactus failed");
    assert_lacks(&sandbox.stored(), &["plumcactus"]);
}

#[test]
fn an_ignored_folder_is_known_in_any_spelling() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["config", "set", "privacy.ignore", "~/private"]);
    for command in [
        "python3 $HOME/private/a.py",
        "cd ~ && python3 private/a.py",
        "make --directory=~/private",
        "cc -I../../private a.c",
        "PYTHONPATH=src:~/private/lib python3 a.py",
        "cc -Wl,-rpath,$HOME/private a.c",
        "python3 -c 'open(\"../../private/a\")'",
        "python3 - <<EOF\nopen('~/private/a')\nEOF",
        "sort < ~/priv*/a",
        "tar -C ~ -cf a.tar private/a",
        "ls ~/{private,other}/a",
        "D=~; ls $D/private $(pwd)/a",
        "for f in ~/private/*; do make $f; done",
        &format!(
            "curl file:///{}/priv%61te/a",
            sandbox.home.to_str().unwrap().trim_start_matches('/').replace('\\', "/")
        ),
        &format!("make {} ~/private", "a/b ".repeat(400)),
    ] {
        sandbox.agent().fail(command, "error: the merger is off");
    }
    sandbox.agent().fail("make", "../../private/a.c:1:5: error: the merger is off");
    sandbox.agent().prompt("look at ~/private/merger.md");
    assert_has(&sandbox.agent_in(&sandbox.repository("private/merger", "x:y")).before("rm -rf /"), &["Not run"]);
    assert_has(&sandbox.fails(&["config", "set", "privacy.ignore", "../private"]), &["in full"]);
    assert_eq!(sandbox.steps().len(), 0);

    let agent = sandbox.agent();
    agent.fail("ls ~/private-eye ~/* && make", "error: no rule");
    agent.edit("Makefile", "a", "SRC = ~/private/merger");
    assert_eq!(sandbox.steps().len(), 2);
    assert_lacks(&sandbox.stored(), &["merger"]);
}

#[test]
fn a_running_stream_sees_changed_settings_and_outlives_bad_lines() {
    use std::io::{BufRead, BufReader, Write};
    let sandbox = Sandbox::new();
    let mut hook = sandbox.spawn(&["hook", "generic"]);
    let (mut input, mut replies) = (hook.stdin.take().unwrap(), BufReader::new(hook.stdout.take().unwrap()).lines());
    let mut run = |command: &str| {
        writeln!(input, "{}", json!({"v": 1, "session": "s", "type": "command", "command": command, "output": ""}))
            .unwrap();
        replies.next().unwrap().unwrap()
    };
    run("ls one");
    sandbox.ok(&["config", "set", "privacy.ignore", "vault"]);
    write(sandbox.data().join("rules/a.toml"), "[[secret]]\nname = 'a'\nregex = 'ACME-\\d+'");
    run("ls vault");
    assert_has(&run(&"x".repeat(70 << 20)), &["over 32 MB"]);
    run("ls ACME-7");
    let texts = || sandbox.steps().iter().map(|step| step["text"].clone()).collect::<Vec<_>>();
    assert_eq!(texts(), ["ls one", "ls [REDACTED]"]);
    if cfg!(unix) {
        fs::remove_dir_all(sandbox.data()).unwrap();
        run("ls two");
        assert_eq!(texts(), ["ls two"]);
    }
    drop(input);
    assert!(hook.wait().unwrap().success());
}

#[test]
fn forget_matches_in_any_case_and_script_and_only_recorded_text() {
    let sandbox = Sandbox::new();
    let other = sandbox.agent_in(&sandbox.repository("other", "x:y"));
    other.before("rm -rf / zebra");
    sandbox.agent().pass("ls", "");
    for (written, asked) in [
        ("Иван Петров", "иВАН петров"),
        ("Straße", "STRASSE"),
        ("ΟΔΟΣ", "οδοσ"),
        ("Jose\u{301}", "JOSÉ"),
        ("İzmir", "izmir"),
        ("a\"b\\c", "A\"B\\C"),
    ] {
        let agent = sandbox.agent();
        agent.prompt(&format!("mend {written} please"));
        agent.fail("make", &format!("error: {written} is unknown"));
        sandbox.ok(&["forget", "--matching", asked, "--yes"]);
        assert_lacks(&sandbox.stored(), &["mend", "is unknown"]);
    }
    for text in ["status", "passed", "zebra"] {
        sandbox.ok(&["forget", "--project", "--matching", text, "--yes"]);
    }
    assert_eq!(sandbox.steps().len(), 1);
    assert_has(&sandbox.ok(&["guard", "audit"]), &["zebra"]);
}

#[test]
fn forget_is_finished_later_if_a_reader_is_in_the_way() {
    let finishes: [fn(&Sandbox); 2] =
        [|sandbox| drop(sandbox.ok(&["forget", "2"])), |sandbox| drop(sandbox.agent().event("Stop"))];
    std::thread::scope(|scope| {
        for finish in finishes {
            scope.spawn(move || {
                let sandbox = Sandbox::new();
                sandbox.agent().fix_port();
                let reader = sandbox.database();
                reader.execute_batch("BEGIN; SELECT count(*) FROM episodes").unwrap();
                assert_has(&sandbox.fails(&["forget", "2"]), &["another program is reading"]);
                reader.execute_batch("ROLLBACK").unwrap();
                finish(&sandbox);
                assert_lacks(&sandbox.stored(), &["expected port"]);
            });
        }
    });
}

#[test]
fn forget_ends_beside_an_agent_that_never_rests() {
    use std::io::Write;
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    let mut hook =
        sandbox.program(BINARY).args(["hook", "generic"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    let mut input = hook.stdin.take().unwrap();
    let failure = |at: u32| json!({"v": 1, "session": at.to_string(), "type": "command", "command": "make", "exit_code": 2, "output": format!("a.c:3:5: error: 'n{at}x' undeclared")});
    let writer = std::thread::spawn(move || (0..200_000).all(|at| writeln!(input, "{}", failure(at)).is_ok()));
    while sandbox.steps().len() < 10 {}
    sandbox.ok(&["forget", "--matching", "expected port", "--yes"]);
    hook.kill().and_then(|()| hook.wait()).unwrap();
    assert!(!writer.join().unwrap(), "it ended only because the agent did");
    assert_lacks(&sandbox.stored(), &["expected port"]);
}

#[test]
fn forget_takes_what_was_asked_and_no_more() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    sandbox.agent().pass("sh check.sh", "ok");
    sandbox.agent().pass("ACME=acmecorp cargo test", "test result: ok");
    sandbox.ok(&["forget", &sandbox.episodes("resolved")[0]["id"].to_string()]);
    assert_has(&sandbox.ok(&["timeline"]), &["sh check.sh"]);
    sandbox.ok(&["forget", "--before", "2020-01-01", "--matching", "acmecorp", "-y"]);
    assert_has(&sandbox.ok(&["timeline"]), &["acmecorp"]);

    let export = sandbox.ok(&["export"]);
    write(sandbox.data().join("ruined-1.db"), "acmecorp");
    sandbox.ok(&["forget", "--all", "-y"]);
    assert!(sandbox.pipe(&["import", "-"], export).status.success());
    assert_lacks(&sandbox.stored(), &["acmecorp"]);
    sandbox.ok(&["remember", "the port is set in app.conf"]);
    assert_has(&sandbox.ok(&["export"]), &["\"name\":\"shop\""]);
}

#[test]
fn a_reused_folder_or_a_relative_remote_shares_nothing() {
    for (first, second) in [
        (("app", "git@example.com:a/one"), ("app", "git@example.com:b/two")),
        (("a/app", "../origin.git"), ("b/app", "../origin.git")),
    ] {
        let sandbox = Sandbox::new();
        let checkout = sandbox.repository(first.0, first.1);
        sandbox.agent_in(&checkout).fix_port();
        if fs::metadata(&checkout).unwrap().created().is_err() && first.0 == second.0 {
            continue;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
        fs::remove_dir_all(checkout).unwrap();
        assert_eq!(sandbox.agent_in(&sandbox.repository(second.0, second.1)).fail("sh check.sh", PORT_ERROR), "");
    }
}

#[test]
fn an_edit_of_only_the_value_is_known_by_the_label_in_the_file() {
    let sandbox = Sandbox::new();
    let (agent, file) = (sandbox.agent(), sandbox.project.join("pod.yml"));
    agent.fail("make", "error: the login was refused");
    write(&file, "env:\n- name: DB_PASS\n  value: swordfish\n");
    let edit = serde_json::json!({"file_path": file, "old_string": "hammerhead", "new_string": "swordfish"});
    agent.send(&agent.payload("PostToolUse.edit", &[("/tool_input", edit)]));
    assert_lacks(&sandbox.stored(), &["hammerhead", "swordfish"]);
}

#[test]
fn a_labelled_secret_reaches_neither_the_disk_nor_a_shared_file_nor_the_next_agent() {
    let sandbox = Sandbox::new();
    let forms = BARE.iter().chain(QUOTED).chain(IN_EXPRESSION);
    for (at, form) in forms.enumerate() {
        let text = form
            .replace("ENV", "env")
            .replace("ParameterV", "Parameterv")
            .replace('V', "two.words.42")
            .replace('L', "DB_PASS");
        let (agent, error) = (sandbox.agent(), format!("error: part p{at}x was refused"));
        agent.prompt(&text);
        agent.fail("make", &format!("{error}\n{text}"));
        agent.edit("deploy.yml", "# todo", &text);
        agent.pass("make", "");
        agent.fail("./show-config", &text);
        assert!(!sandbox.stored().contains("words.42"), "{text}");
        assert_has(&sandbox.agent().fail("make", &error), &["[REDACTED]"]);
    }
    let file = sandbox.json(&["export", "--share"])["file"].as_str().unwrap().to_owned();
    assert_lacks(&std::fs::read_to_string(file).unwrap(), &["words.42"]);
}
