//! The owner sees what agents are told, corrects it, and teaches at the right moment.

use serde_json::{Value, json};

use crate::sandbox::*;

fn lesson_id(sandbox: &Sandbox) -> String {
    sandbox.episodes("resolved")[0]["id"].to_string()
}

fn told_at_failure(sandbox: &Sandbox) -> String {
    sandbox.agent().fail("sh check.sh", PORT_ERROR)
}

#[test]
fn the_user_gets_one_line_unless_that_is_turned_off() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    let notice = || {
        sandbox.hook("claude", sandbox.agent().result("sh check.sh", 1, PORT_ERROR).to_string())["systemMessage"]
            .clone()
    };
    assert_eq!(notice(), format!("onceburned: told #{}: write `PORT=8080` in app.conf", lesson_id(&sandbox)));
    sandbox.ok(&["config", "set", "advice.notices", "false"]);
    assert_eq!(notice(), Value::Null);
}

#[test]
fn the_timeline_shows_what_was_said_and_what_came_of_it() {
    let sandbox = Sandbox::new();
    (0..2).for_each(|_| drop(sandbox.agent().fix_port()));
    sandbox.ok(&["remember", "ask first", "--before", "make deploy"]);
    sandbox.agent().before("make deploy");
    let timeline = sandbox.ok(&["timeline"]);
    let rows: Vec<&str> = timeline.lines().skip_while(|row| !row.contains("told")).collect();
    assert_has(rows[0], &["write `PORT=8080` in app.conf", "followed; it helped"]);
    assert_has(rows[1], &["edit app.conf"]);
    assert_has(rows[3], &["refused", "ask first"]);
    let steps = sandbox.steps();
    assert_eq!((steps.len(), &steps[3]["told"][0]["result"]), (6, &json!("Helped")));
}

#[test]
fn screens_keep_to_the_width_and_name_projects_by_their_paths() {
    let mut sandbox = Sandbox::new();
    let twin = sandbox.repository("work/shop", "git@example.com:other/shop.git");
    for agent in [sandbox.agent(), sandbox.agent(), sandbox.agent_in(&twin)] {
        agent.fail("sh check.sh", &format!("error: {}", "数据库 is not ready, ".repeat(9)));
        agent.pass(&format!("sh start.sh {}", "--slowly ".repeat(9)), "");
        agent.pass("sh check.sh", "ok");
    }
    sandbox.ok(&["remember", &"a long note ".repeat(20)]);
    sandbox.env.push(("COLUMNS", "60".into()));
    for command in [
        &["show", "--all"][..],
        &["show", &lesson_id(&sandbox)],
        &["stats"],
        &["timeline"],
        &["handoff"],
        &["search", "ready"],
    ] {
        let screen = sandbox.ok(command);
        assert!(screen.lines().all(|line| console::measure_text_width(line) <= 60), "{screen}");
    }
    assert_has(&sandbox.ok(&["show", "--all"]), &["(~/code/shop)", "(~/work/shop)", "Notes", "Rules", "Lessons"]);
}

#[test]
fn search_says_why_and_leaves_out_weak_hits() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    sandbox.ok(&["remember", "the port of Hamburg is closed"]);
    assert_has(&sandbox.ok(&["search", "expected port 8080"]), &["matched expected, port, 8080"]);
    assert_eq!(sandbox.json(&["search", "expected port 8080"]).as_array().unwrap().len(), 1);
    assert_eq!(sandbox.json(&["search", "docker network port mapping"]), json!([]));
}

#[test]
fn learn_ends_with_the_most_repeated_failures() {
    let (sandbox, history) = (Sandbox::new(), fixture("history"));
    for arguments in [&["learn", "--dry-run"][..], &["learn"]] {
        let screen = sandbox.ok(&[arguments, &[history.to_str().unwrap()]].concat());
        let ending = screen.split_once("repeated most").unwrap().1;
        assert_has(ending, &["2×", "No module named 'shapes'", "→ run `PYTHONPATH=src python3 report.py`"]);
    }
}

#[test]
fn handoff_leaves_out_an_abandoned_command() {
    let sandbox = Sandbox::new();
    let agent = sandbox.agent();
    agent.fail("cargo test", "test tax::rounds ... FAILED\nassertion `left == right` failed");
    agent.fail("golangci-lint run", "bash: golangci-lint: command not found");
    assert_has(&sandbox.ok(&["handoff"]), &["Still failing: `golangci-lint run`"]);
    (0..4).for_each(|_| drop(agent.pass("git commit -m wip", "")));
    let handoff = sandbox.ok(&["handoff"]);
    assert_has(&handoff, &["Still failing: `cargo test`"]);
    assert_lacks(&handoff, &["golangci"]);
}

#[test]
fn the_owners_words_come_first_and_stay() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    let id = lesson_id(&sandbox);
    sandbox.ok(&["amend", &format!("#{id}"), "set it in", ".env.local; DB_PASSWORD=hunter2x9"]);
    sandbox.agent().fix_port();
    let told = told_at_failure(&sandbox);
    assert_has(told.lines().nth(1).unwrap(), &["the user says: \"set it in .env.local"]);
    assert_has(&told, &[&format!("#{id}"), "+ PORT=8080"]);
    assert_lacks(&sandbox.stored(), &["hunter2x9"]);
    sandbox.ok(&["amend", &id, "--undo"]);
    assert_lacks(&told_at_failure(&sandbox), &["the user says"]);
    sandbox.ok(&["amend", &id, "ask the night shift"]);
    sandbox.ok(&["forget", &id]);
    assert_lacks(&sandbox.stored(), &["night shift"]);
}

#[test]
fn an_unsolved_failure_can_be_given_its_cure() {
    let sandbox = Sandbox::new();
    told_at_failure(&sandbox);
    sandbox.ok(&["amend", &sandbox.episodes("unsolved")[0]["id"].to_string(), "connect to the VPN"]);
    assert_has(&sandbox.agent().fix_port(), &["connect to the VPN"]);
    assert_has(&told_at_failure(&sandbox), &["connect to the VPN"]);
}

#[test]
fn a_wrong_fix_is_not_told_or_learned_again_but_another_is() {
    let sandbox = Sandbox::new();
    let meet = |commands: &[&str]| {
        let agent = sandbox.agent();
        let told = agent.fail("make site", "error: the theme is out of date");
        commands.iter().chain(&["make site"]).for_each(|command| drop(agent.pass(command, "")));
        told
    };
    (0..2).for_each(|_| drop(meet(&["sh pray.sh"])));
    sandbox.ok(&["amend", &lesson_id(&sandbox), "--wrong"]);
    assert_eq!(meet(&["sh pray.sh"]), "");
    assert_eq!(meet(&["sh pray.sh", "sh bake.sh"]), "");
    let told = meet(&[]) + &sandbox.agent().start();
    assert_has(&told, &["bake.sh"]);
    assert_lacks(&told, &["pray"]);
}

#[test]
fn a_wrong_fix_does_not_come_back_as_a_check_or_from_another_project() {
    let sandbox = Sandbox::new();
    let other = sandbox.repository("other", "git@example.com:acme/other.git");
    for agent in [sandbox.agent(), sandbox.agent(), sandbox.agent_in(&other)] {
        agent.fail("pip check", "bash: pip: command not found");
        agent.pass("pip3 check", "");
    }
    (0..2).for_each(|_| drop(sandbox.agent().fix_python()));
    for lesson in sandbox.json(&["show"])["episodes"].as_array().unwrap() {
        sandbox.ok(&["amend", &lesson["id"].to_string(), "--wrong"]);
    }
    let agent = sandbox.agent();
    assert_eq!(agent.start() + &agent.fail("pip check", "bash: pip: command not found"), "");
}

#[test]
fn amendments_and_triggers_survive_export_and_sharing() {
    let (owner, teammate, moved) = (Sandbox::new(), Sandbox::new(), Sandbox::new());
    owner.agent().fix_port();
    let share = || {
        let file = owner.json(&["export", "--share", "--yes"])["file"].as_str().unwrap().to_owned();
        write(teammate.project.join(".onceburned/lessons-1.jsonl"), std::fs::read(file).unwrap());
        teammate.ok(&["import"]);
    };
    share();
    assert_has(&told_at_failure(&teammate), &["+ PORT=8080"]);
    owner.ok(&["amend", &lesson_id(&owner), "--wrong", "free the port"]);
    owner.ok(&["remember", "open a pull request", "--before", "git push * main", "--share"]);
    share();
    assert!(moved.pipe(&["import", "-"], owner.ok(&["export"])).status.success());
    for sandbox in [&teammate, &moved] {
        let told = told_at_failure(sandbox);
        assert_has(&told, &["imported words: \"free the port\""]);
        assert_lacks(&told, &["PORT=8080"]);
        assert_has(&sandbox.agent().before("git push origin main"), &["open a pull request\" (imported)"]);
    }
    owner.ok(&["amend", &lesson_id(&owner), "--undo"]);
    owner.ok(&["remember", "see the wiki", "--before", "/home/ann/bin/deploy", "--share"]);
    share();
    assert_has(&told_at_failure(&teammate), &["+ PORT=8080"]);
    teammate.ok(&["amend", &lesson_id(&teammate), "my own words"]);
    share();
    assert_has(&told_at_failure(&teammate), &["the user says: \"my own words\""]);
}

#[test]
fn a_note_before_a_command_refuses_it_once() {
    let sandbox = Sandbox::new();
    for (pattern, matching, others) in [
        (
            "git push * main",
            "cd a && GIT_TRACE=1 git -C . push -u origin main",
            &["echo git push origin main", "git commit -m 'git push origin main'", "git push origin topic"][..],
        ),
        ("cat *.pem", "cat keys/a.pem | head", &["cat a.txt"]),
        ("npm run deploy|release", "npm run release -- --fast", &["npm run build"]),
        ("kubectl delete -n prod", "kubectl -n prod delete pod a", &["kubectl delete -n dev pod a"]),
        ("python manage.py migrate", "./manage.py migrate shop", &["python manage.py check"]),
        ("sudo *", "sudo make install", &["make install"]),
        ("npx", "npx cowsay", &["cowsay"]),
        ("CI=1 npm start", "CI=1 npm start", &["npm start"]),
        ("git checkout -- .", "git checkout -- .", &["git checkout main"]),
        ("rm -rf", "rm -f -rv build", &["rm -f a"]),
        ("aws s3 rm", "aws --profile p s3 rm s3://x", &["aws s3 ls rm"]),
        ("make deploy", "make ENV=prod deploy", &["make test"]),
    ] {
        sandbox.ok(&["remember", &format!("mind {pattern}"), "--before", pattern]);
        let agent = sandbox.agent();
        others.iter().for_each(|other| assert_eq!(agent.before(other), "", "{other}"));
        assert_has(&agent.before(matching), &["Not run yet", &format!("mind {pattern}")]);
        assert_eq!(agent.before(matching), "");
        assert_has(&sandbox.agent().before(matching), &["Not run yet"]);
    }
    assert_eq!(sandbox.agent().start(), "");
    std::fs::remove_file(sandbox.data().join("watchlist")).unwrap();
    let agent = sandbox.agent();
    agent.start();
    assert_has(&agent.before("cat a.pem"), &["Not run yet"]);
    assert_eq!(
        sandbox.agent_in(&sandbox.repository("other", "git@example.com:acme/other.git")).before("cat a.pem"),
        ""
    );
}

#[test]
fn notes_at_an_error_and_at_an_edit_are_told_once() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["remember", "start the tunnel", "--on-error", "retrying in"]);
    sandbox.ok(&["remember", "never change an applied migration", "--on-edit", "db/**/*.sql|seeds"]);
    let agent = sandbox.agent();
    assert_eq!(agent.start() + &agent.pass("make", "retrying in 3 s") + &agent.edit("a.sql", "a", "b"), "");
    let output = "\x1b[2mRetrying in\x1b[0m 3 s\nerror: no answer from the database";
    assert_has(&agent.fail("make", output), &["start the tunnel"]);
    assert_has(&agent.edit("db/1.sql", "a", "b"), &["never change an applied migration"]);
    assert_eq!(agent.fail("make all", output) + &agent.edit("db/old/2.sql", "a", "b"), "");
}

#[test]
fn no_note_leaves_the_briefing_unnoticed() {
    let sandbox = Sandbox::new();
    let notes: Vec<String> = (1..=8).map(|number| format!("Never push to main, says rule {number}")).collect();
    notes.iter().for_each(|note| assert_lacks(&sandbox.ok(&["remember", note]), &["full"]));
    assert_has(&sandbox.ok(&["remember", &"a long story ".repeat(20)]), &["The briefing is full", "--before"]);
    assert_has(&sandbox.agent().start(), &notes.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(sandbox.ok(&["show"]).matches("does not fit").count(), 1);
}

#[test]
fn bad_input_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.agent().fix_port();
    let note = sandbox.json(&["remember", "a note"])["id"].to_string();
    let (id, before, long) = (lesson_id(&sandbox), sandbox.ok(&["export"]), "x".repeat(401));
    for (arguments, message) in [
        (&["amend", "999", "words"][..], "no record #999"),
        (&["amend", "x", "words"], "an id is a number"),
        (&["amend", &id], "required"),
        (&["amend", &id, " "], "empty"),
        (&["amend", &id, &long], "at most 400"),
        (&["amend", &note, "--wrong"], "only a failure"),
        (&["remember", "", "--before", "make"], "empty"),
        (&["remember", "--befor", "make", "ask first"], "did you mean --before"),
        (&["remember", "a", "--before", " "], "empty"),
        (&["remember", "a", "--before", "*"], "every command"),
        (&["remember", "a", "--before", "make && make install"], "one simple command"),
        (&["remember", "a", "--before", "git 'push"], "not closed"),
        (&["remember", "a", "--on-edit", "src/[a"], "only `*`"),
        (&["remember", "a", "--on-edit", "/etc/*"], "project's root"),
        (&["remember", "a", "--on-error", "DB_PASSWORD=hunter2x9"], "secret"),
        (&["remember", "a", "--on-error", "x", "--before", "make"], "cannot be used with"),
    ] {
        assert_has(&sandbox.fails(arguments), &[message]);
    }
    assert_eq!(sandbox.ok(&["export"]), before);
}
