//! Which checkouts share a memory.

use std::fs;
use std::path::Path;
use std::time::Duration;

use crate::sandbox::*;

const TEMPLATE: &str = "git@example.com:tpl/starter.git";

fn is_told(sandbox: &Sandbox, folder: &Path) -> bool {
    sandbox.explain("claude", &sandbox.agent_in(folder).result("sh check.sh", 1, PORT_ERROR))["advice"].is_string()
}

/// As `git init` leaves it, at a later moment than anything before.
fn init(folder: &Path) {
    std::thread::sleep(Duration::from_millis(20));
    write(folder.join(".git/description"), "Unnamed repository");
    write(folder.join(".git/config"), "[core]\n");
}

#[test]
fn each_clone_of_a_template_takes_only_its_own_to_its_new_remote() {
    for renamed_first in ["a", "b"] {
        let mut sandbox = Sandbox::new();
        let [a, b] = ["a", "b"].map(|name| sandbox.repository(name, TEMPLATE));
        sandbox.agent_in(&a).prompt("Prepare the Falcon launch pricing");
        sandbox.agent_in(&a).fix_port();
        sandbox.agent_in(&b).fix_python();
        sandbox.project = a;
        sandbox.ok(&["remember", "--share", "production is mysql7"]);
        // No hook runs in `a` again.
        sandbox.repository(renamed_first, &format!("git@example.com:client-{renamed_first}/app.git"));
        let everything = |sandbox: &Sandbox| {
            [&["export"][..], &["export", "--share"], &["timeline"], &["explain"], &["search", "port mysql7 python"]]
                .map(|command| sandbox.ok(command))
                .concat()
        };
        let a = std::mem::replace(&mut sandbox.project, b);
        assert_has(&everything(&sandbox), &[".venv/bin/python"]);
        assert_lacks(&everything(&sandbox), &["mysql7", "PORT", "Falcon"]);
        sandbox.project = a;
        assert_has(&everything(&sandbox), &["mysql7", "PORT=8080", "Falcon"]);
        assert_lacks(&everything(&sandbox), &[".venv"]);
    }
}

#[test]
fn a_later_clone_of_the_template_starts_empty() {
    let sandbox = Sandbox::new();
    sandbox.agent_in(&sandbox.repository("a", TEMPLATE)).fix_port();
    assert!(is_told(&sandbox, &sandbox.repository("a", "git@example.com:client/app.git")));
    assert!(!is_told(&sandbox, &sandbox.repository("b", TEMPLATE)));

    sandbox.agent_in(&sandbox.home.join("b")).fix_port();
    fs::rename(sandbox.repository("b", "x:other"), sandbox.home.join("renamed")).unwrap();
    assert_eq!(is_told(&sandbox, &sandbox.repository("c", TEMPLATE)), !cfg!(unix));
}

#[test]
fn clones_come_together_again_when_each_has_the_renamed_remote() {
    let sandbox = Sandbox::new();
    sandbox.agent_in(&sandbox.repository("a", "x:old")).fix_port();
    sandbox.agent_in(&sandbox.repository("b", "x:old")).fix_python();
    for name in ["a", "b"] {
        sandbox.agent_in(&sandbox.repository(name, "x:new")).pass("ls", "");
    }
    assert!(is_told(&sandbox, &sandbox.home.join("b")));
    assert_has(&sandbox.agent_in(&sandbox.home.join("a")).fix_python(), &[".venv/bin/python"]);
}

#[cfg(unix)]
#[test]
fn a_folder_keeps_its_memory_when_renamed_or_restored_and_not_when_reused() {
    let sandbox = Sandbox::new();
    let [first, second, third] = ["one", "two", "disk/two"].map(|name| sandbox.home.join(name));
    fs::create_dir_all(&first).unwrap();
    sandbox.agent_in(&first).fix_port();
    init(&first);
    sandbox.agent_in(&first).pass("ls", "");
    assert!(is_told(&sandbox, &first));

    fs::rename(&first, &second).unwrap();
    init(&first);
    sandbox.agent_in(&first).pass("ls", "");
    sandbox.agent_in(&second).pass("ls", "");
    assert_eq!([is_told(&sandbox, &first), is_told(&sandbox, &second)], [false, true]);

    fs::create_dir(sandbox.home.join("disk")).unwrap();
    assert!(sandbox.program("cp").arg("-Rp").args([&second, &third]).status().unwrap().success());
    assert!(!is_told(&sandbox, &third), "a copy is another project while the original is there");
    fs::remove_dir_all(&second).unwrap();
    sandbox.agent_in(&third).pass("ls", "");
    assert!(is_told(&sandbox, &third));

    fs::remove_dir_all(third.join(".git")).unwrap();
    init(&third);
    assert!(!is_told(&sandbox, &third));
}

#[test]
fn a_folder_that_each_new_project_starts_in_passes_nothing_on() {
    let sandbox = Sandbox::new();
    let new = sandbox.repository("new", TEMPLATE);
    sandbox.agent_in(&new).fix_port();
    fs::rename(sandbox.repository("new", "x:a"), sandbox.home.join("a")).unwrap();
    init(&new);
    sandbox.agent_in(&sandbox.repository("new", TEMPLATE)).pass("ls", "");
    write(new.join(".git/config"), format!("[remote \"upstream\"]\nurl = {TEMPLATE}\n[remote \"own\"]\nurl = x:b\n"));
    assert_eq!([is_told(&sandbox, &new), is_told(&sandbox, &sandbox.home.join("a"))], [false, true]);
}

#[test]
fn starting_git_anew_over_the_same_files_keeps_the_memory() {
    let sandbox = Sandbox::new();
    let clone = sandbox.repository("a", TEMPLATE);
    sandbox.agent_in(&clone).fix_port();
    fs::remove_dir_all(clone.join(".git")).unwrap();
    init(&clone);
    assert_eq!([is_told(&sandbox, &sandbox.repository("b", TEMPLATE)), is_told(&sandbox, &clone)], [false, true]);
}
