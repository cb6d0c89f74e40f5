//! Export, import, and lessons shared through git.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::*;

fn filled() -> Sandbox {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        let agent = sandbox.agent();
        agent.prompt("Prepare the Falcon launch pricing");
        agent.fix_port();
        agent.fix_python();
        agent.event("Stop");
    }
    sandbox.agent().fail("make", "error: the disk image is missing");
    sandbox.ok(&["remember", "my own note"]);
    sandbox.ok(&["remember", "--share", "deploys go through staging"]);
    sandbox
}

/// Without the two fields that an import sets.
pub fn records(export: &str) -> Vec<Value> {
    let mut records: Vec<Value> = export.lines().map(|line| line.parse().unwrap()).collect();
    records
        .iter_mut()
        .for_each(|record| record.as_object_mut().unwrap().retain(|field, _| field != "id" && field != "origin"));
    records
}

#[test]
fn export_then_import_loses_nothing_and_doubles_nothing() {
    let export = filled().ok(&["export", "--all"]);
    let other = Sandbox::new();
    let as_people_save_it = format!("\u{feff}{}", export.trim_end().replace('\n', "\r\n\r\n"));
    for input in [&as_people_save_it, &export] {
        assert!(other.pipe(&["import", "-"], input).status.success());
        assert_eq!(records(&other.ok(&["export", "--all"])), records(&export));
    }
    assert_has(&other.agent().fail("sh check.sh", PORT_ERROR), &["worked 2 of 2 times, imported"]);
}

#[test]
fn a_damaged_import_names_the_line_and_changes_nothing() {
    let export = filled().ok(&["export"]);
    let other = Sandbox::new();
    let first = export.lines().next().unwrap();
    for (line, cause) in [
        ("{\"v\":1,", "not valid JSON"),
        ("{\"v\":9}", "newer release"),
        ("<<<<<<< HEAD", "not valid JSON"),
        (&first.replace("\"job\"", "\"other\""), "needs a job"),
    ] {
        write(other.project.join("in.jsonl"), format!("{first}\n{line}\n"));
        assert_has(&other.fails(&["import", "in.jsonl"]), &["in.jsonl, line 2", cause]);
    }
    assert!(!other.data().exists());
}

#[test]
fn an_import_is_redacted_and_judged_again() {
    let export = filled().ok(&["export"]).replace("+ PORT=8080", "+ PORT=8080 # noqa \\u001b[2J password=Sw0rdfish");
    let other = Sandbox::new();
    assert!(other.pipe(&["import", "-"], export).status.success());
    assert_lacks(&other.stored(), &["Sw0rdfish", "[2J"]);
    assert_has(&other.agent().fail("sh check.sh", PORT_ERROR), &["bypass"]);
}

#[test]
fn absurd_values_in_an_import_leave_the_store_usable() {
    let mut lines = String::new();
    let records: Vec<Value> = filled().ok(&["export"]).lines().map(|line| line.parse().unwrap()).collect();
    let note = records.iter().find(|record| record["kind"] == "note").unwrap().clone();
    for mut record in [note.clone()].into_iter().chain(records) {
        if record["type"] == "fact" {
            record["sessions"] = json!(u32::MAX);
        } else {
            record["uid"] = note["uid"].clone();
            record["first_seen"] = json!("0000-01-01T00:00:00+01:00");
            record["cost"] = json!({"millis_to_fix": i64::MAX});
            record["feedback"] = json!({"shown": u32::MAX});
        }
        lines += &format!("{record}\n");
    }
    let other = Sandbox::new();
    assert!(other.pipe(&["import", "-"], lines).status.success());
    assert_has(&other.agent().fail("sh check.sh", PORT_ERROR), &["PORT=8080"]);
    other.agent().fix_python();
    other.ok(&["show"]);
    assert!(Sandbox::new().pipe(&["import", "-"], other.ok(&["export"])).status.success());
    other.ok(&["forget", "--matching", "PORT", "--yes"]);
}

fn shared(sandbox: &Sandbox) -> String {
    fs::read_to_string(sandbox.json(&["export", "--share"])["file"].as_str().unwrap()).unwrap()
}

#[test]
fn a_shared_fix_keeps_the_paths_that_are_not_this_machines() {
    let sandbox = Sandbox::new();
    let lines = [
        "get('/api/v2/users')",
        "WORKDIR /opt/app",
        "COPY . /home/node/app",
        "import a from '../lib/a'",
        "#!/usr/bin/env python3",
    ];
    let agent = sandbox.agent();
    agent.fail("npm test", "Error: the route was not found");
    agent.edit("src/a.js", "x", &lines.join("\n"));
    agent.pass("npm test", "");
    assert_has(&sandbox.ok(&["export", "--share", "--dry-run"]), &[&lines[..], &["Would write 1 record"]].concat());
    assert!(!sandbox.project.join(".onceburned").exists());
    assert_has(&shared(&sandbox), &lines);
}

#[cfg(unix)]
#[test]
fn a_shared_file_holds_nothing_from_outside_the_repository() {
    let sandbox = Sandbox::new();
    let home = sandbox.home.display();
    assert!(sandbox.program("git").args(["init", "-q"]).status().unwrap().success());
    write(sandbox.project.join(".gitignore"), "local.yml");
    std::os::unix::fs::symlink(sandbox.repository("code/megacorp", "x:y"), sandbox.project.join("link")).unwrap();
    sandbox.repository("code/shop/nested", "x:z");
    let files = ["../megacorp/a.py", "../../.bashrc", "link/b.py", "nested/c.py", "local.yml", ".git/hooks/pre-commit"];
    for (at, file) in files.iter().enumerate() {
        let agent = sandbox.agent();
        agent.fail("make", &format!("a.go:1:1: undefined: p{at}x"));
        agent.edit(file, "RATE = 1", "RATE = 0.37");
        agent.pass("make", "");
    }
    let agent = sandbox.agent();
    agent.fail("cd ../megacorp && python a.py", "bash: python: command not found");
    agent.pass("cd ../megacorp && python3 a.py", "");
    agent.fail("make test", "a.go:1:1: undefined: billing");
    agent.pass("cd ../megacorp && npm install megacorp-billing", "");
    agent.pass("make test", "");
    let flags = [
        format!("-I{home}/clients/megacorp"),
        "-Wl,-rpath,/home/bob/megacorp".into(),
        "--db=sqlite:////home/bob/megacorp".into(),
        "-L\"$HOME\"/megacorp(old)/a".replace('(', "\\(").replace(')', "\\)"),
        "-L~bob/megacorp".into(),
        "--sysroot=../megacorp/root".into(),
        "-I'/Users/bob/My megacorp/inc'".into(),
        "--config=file://$HOME/megacorp.cfg".into(),
        "-I'C:\\work\\megacorp'".into(),
    ];
    for (at, flag) in flags.iter().enumerate() {
        let agent = sandbox.agent();
        agent.fail("gcc a.c", &format!("error: header h{at}x is not in {home}/clients/megacorp"));
        agent.pass(&format!("gcc {flag} a.c"), "");
    }
    let report = sandbox.json(&["export", "--share"]);
    assert_eq!(report["withheld"].as_array().unwrap().len(), files.len() + 2, "{}", sandbox.ok(&["export", "--share"]));
    assert_has(&shared(&sandbox), &["gcc -I<local path> a.c", "-Wl,-rpath,<local path>"]);
    assert_lacks(&shared(&sandbox), &["RATE", "megacorp", "bob", "clients"]);
}

#[cfg(unix)]
#[test]
fn two_people_exchange_lessons_through_git() {
    let (mut ann, mut bob) = (Sandbox::new(), Sandbox::new());
    let git = |sandbox: &Sandbox, script: &str| {
        let script = format!(
            "git config --global user.name dev; git config --global user.email dev@example.com; set -e; {script}"
        );
        let output = sandbox.program("sh").args(["-c", &script]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    let origin = ann.dir.path().join("origin.git").display().to_string();
    git(
        &ann,
        &format!(
            "cd; git init -q -b main seed; git -C seed commit -q --allow-empty -m start; git clone -q --bare seed {origin}"
        ),
    );
    for person in [&mut ann, &mut bob] {
        git(person, &format!("cd; git clone -q {origin} work"));
        person.project = person.home.join("work");
    }
    let agent = ann.agent();
    agent.prompt("Prepare the Falcon launch pricing");
    agent.fix_port();
    agent.fail("deploy", "bash: deploy: command not found");
    agent.pass(&format!("{}/tools/deploy", ann.home.display()), "");
    ann.ok(&["remember", "my own note"]);
    ann.ok(&["remember", "--share", "deploys go through staging"]);
    bob.agent().fix_python();
    let share = |person: &Sandbox| {
        let file = person.json(&["export", "--share"])["file"].as_str().unwrap().to_owned();
        fs::read_to_string(file).unwrap()
    };
    let shared = share(&ann);
    assert_eq!((shared.lines().count(), &shared), (3, &share(&ann)));
    assert_lacks(&shared, &["Falcon", "my own note", "~/", ann.home.to_str().unwrap()]);
    share(&bob);
    git(&ann, "git add .onceburned; git commit -qm share; git push -q");
    git(&bob, "git add .onceburned; git commit -qm share; git pull -q --no-rebase --no-edit; git push -q");
    git(&ann, "git pull -q");

    let hint = |person: &Sandbox| {
        person.hook("claude", person.agent().payload("SessionStart.startup", &[]).to_string())["systemMessage"]
            .to_string()
            .contains("import")
    };
    assert_eq!([hint(&bob), hint(&bob)], [true, false]);
    assert_eq!(bob.agent().fail("sh check.sh", PORT_ERROR), "", "a clone plants nothing");
    assert_eq!([bob.json(&["import"])["added"].clone(), bob.json(&["import"])["added"].clone()], [3, 0]);
    assert_has(&bob.agent().fail("sh check.sh", PORT_ERROR), &["+ PORT=8080", "worked 1 of 1 times, imported"]);
    assert_has(&bob.agent().start(), &["deploys go through staging"]);
    ann.ok(&["import"]);
    assert!(!hint(&ann));
    assert_has(&ann.agent().fix_python(), &[".venv/bin/python"]);

    bob.ok(&["forget", "--matching", "expected port", "--yes"]);
    assert_eq!(bob.json(&["import"])["forgotten"], 1);
    assert_lacks(&bob.stored(), &["expected port"]);
}

#[test]
fn markdown_has_the_rules_and_keeps_recorded_text_as_text() {
    let sandbox = filled();
    sandbox.ok(&["remember", "see ![x](http://example.com) <img src=x> and `a_b`"]);
    write(sandbox.project.join("web/a.js"), "");
    for agent in [0, 1].map(|_| sandbox.agent_in(&sandbox.project.join("web"))) {
        agent.fail("cd web && make", "bash: cd: web: No such file or directory");
        agent.pass("make", "");
    }
    let markdown = sandbox.ok(&["export", "--format", "markdown"]);
    assert!(
        markdown.contains("cd <project root> &&") && !markdown.contains(sandbox.home.to_str().unwrap()),
        "{markdown}"
    );
    assert_has(
        &markdown,
        &["## Lessons from shop", "use `.venv/bin/python`", r"\!\[x\](http://example.com) \<img src=x\> and `a_b`"],
    );
}

/// Never change these fixtures: users have stores and exports like them.
#[test]
fn later_formats_open_whole() {
    for format in ["format-2", "format-3", "format-4"].map(fixture) {
        let (sandbox, export) = (Sandbox::new(), fs::read_to_string(format.join("export.jsonl")).unwrap());
        write(sandbox.data().join("memory.db"), fs::read(format.join("memory.db")).unwrap());
        assert_eq!(records(&sandbox.ok(&["export"])), records(&export));
        assert_eq!(sandbox.json(&["guard", "verify"])["entries"], 2);
    }
}

#[test]
fn format_1_opens_whole() {
    let export = fs::read_to_string(fixture("format-1/export.jsonl")).unwrap();
    let (opened, imported) = (Sandbox::new(), Sandbox::new());
    write(opened.data().join("memory.db"), fs::read(fixture("format-1/memory.db")).unwrap());
    assert!(imported.pipe(&["import", "-"], &export).status.success());
    assert_eq!(opened.json(&["guard", "verify"])["entries"], json!(1));
    assert!(opened.steps().len() > 5);
    for sandbox in [opened, imported] {
        assert_eq!(records(&sandbox.ok(&["export", "--all"])), records(&export));
        assert_has(&sandbox.ok(&["search", "port"]), &["+ PORT=8080"]);
        assert_has(&sandbox.agent().fail("sh check.sh", PORT_ERROR), &["+ PORT=8080"]);
    }
}
