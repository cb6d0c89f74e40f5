//! `init`, `uninstall` and `doctor`.

use std::fs;

use serde_json::Value;

use crate::sandbox::*;

fn read_json(path: std::path::PathBuf) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn init_then_uninstall_gives_back_the_same_bytes() {
    let theirs = r#"{"hooks":[{"type":"command","command":"other-tool"}]}"#;
    for settings in [
        "{}".to_owned(),
        "{ }\n".into(),
        "{\n}\n".into(),
        "\u{feff}{\r\n\t\"model\": \"é\"\r\n}\r\n".into(),
        r#"{"hooks":{},"a":1.50}"#.into(),
        r#"{"hooks": {"Stop": [], "Other": []}}"#.into(),
        format!(
            "{{\n    // mine\n    \"hooks\": {{\"Stop\": [{theirs}, /* last */], \"PreToolUse\": [{theirs}]}}, // end\n}}"
        ),
    ] {
        let sandbox = Sandbox::new();
        let files =
            [".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json"].map(|file| sandbox.home.join(file));
        files.iter().for_each(|file| write(file, &settings));
        sandbox.ok(&["init", "--dry-run"]);
        assert_eq!(fs::read_to_string(&files[0]).unwrap(), settings);
        sandbox.ok(&["init"]);
        let installed = fs::read_to_string(&files[0]).unwrap();
        assert_eq!(installed.matches("hook claude").count(), 8);
        assert_has(&sandbox.ok(&["init"]), &["already in"]);
        assert_eq!(fs::read_to_string(&files[0]).unwrap(), installed);
        sandbox.ok(&["uninstall"]);
        files.iter().for_each(|file| assert_eq!(fs::read_to_string(file).unwrap(), settings));
    }
}

#[test]
fn a_bare_init_sets_up_the_clients_that_are_there() {
    let mut sandbox = Sandbox::new();
    let clients = |sandbox: &Sandbox| {
        sandbox
            .json(&["init", "--dry-run"])
            .as_array()
            .unwrap()
            .iter()
            .map(|change| change["client"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(clients(&sandbox), ["claude"]);
    let moved = sandbox.home.join("elsewhere");
    [&moved, &sandbox.home.join(".cursor")].iter().for_each(|folder| fs::create_dir(folder).unwrap());
    sandbox.env.push(("CODEX_HOME", moved.display().to_string()));
    assert_eq!(clients(&sandbox), ["codex", "cursor"]);
    assert_has(&sandbox.ok(&["init"]), &["approve"]);
    assert_eq!(read_json(sandbox.home.join(".cursor/hooks.json"))["version"], 1);
    assert_eq!(fs::read_dir(&moved).unwrap().count(), 1, "hooks.json, and no approval");
    sandbox.ok(&["uninstall"]);
    assert!(!moved.join("hooks.json").exists() && !sandbox.home.join(".cursor/hooks.json").exists());

    sandbox.ok(&["init", "--project", "--client", "claude"]);
    assert!(sandbox.project.join(".claude/settings.local.json").exists() && !sandbox.home.join(".claude").exists());
}

#[test]
fn settings_that_do_not_parse_are_refused_untouched() {
    for settings in ["{\"a\": ", "[]", "{\"hooks\": 3}", "{\"hooks\": {\"AfterTool\": {}}}", "{a: 1}"] {
        let sandbox = Sandbox::new();
        let (good, bad) = (sandbox.home.join(".claude/settings.json"), sandbox.home.join(".gemini/settings.json"));
        write(&good, "{}");
        write(&bad, settings);
        assert_has(&sandbox.fails(&["init"]), &[".gemini", "settings.json was left"]);
        assert_eq!([good, bad].map(|file| fs::read_to_string(file).unwrap()), ["{}", settings]);
    }
}

#[cfg(unix)]
#[test]
fn a_linked_settings_file_stays_a_link() {
    let sandbox = Sandbox::new();
    let (real, link) = (sandbox.home.join("dotfiles/claude.json"), sandbox.home.join(".claude/settings.json"));
    write(&real, "{}\n");
    fs::create_dir(link.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    sandbox.ok(&["init"]);
    assert!(link.is_symlink() && fs::read_to_string(real).unwrap().contains("hook claude"));
}

#[test]
fn uninstall_keeps_the_positions_that_codex_approved() {
    let sandbox = Sandbox::new();
    let file = sandbox.home.join(".codex/hooks.json");
    sandbox.ok(&["init", "--client", "codex"]);
    let mut settings = read_json(file.clone());
    settings["hooks"]["Stop"]
        .as_array_mut()
        .unwrap()
        .push(serde_json::json!({"hooks": [{"type": "command", "command": "theirs"}]}));
    write(&file, settings.to_string());
    sandbox.ok(&["uninstall"]);
    assert_eq!(read_json(file.clone())["hooks"]["Stop"][1]["hooks"][0]["command"], "theirs");
    assert_lacks(&fs::read_to_string(file).unwrap(), &["onceburned"]);
}

#[cfg(unix)]
#[test]
fn the_written_commands_run_from_any_path_and_a_moved_binary_is_caught() {
    let sandbox = Sandbox::new();
    let binary = sandbox.home.join("a b/it's é\\/onceburned");
    fs::create_dir_all(binary.parent().unwrap()).unwrap();
    // Copied by another process, so that no thread of this one holds it open for writing while it is started.
    assert!(sandbox.program("cp").arg(BINARY).arg(&binary).status().unwrap().success());
    let clients = ["claude", "gemini", "cursor", "copilot", "opencode"].map(|name| format!("--client={name}"));
    assert!(sandbox.program(&binary).arg("init").args(clients).output().unwrap().status.success());
    assert_eq!(sandbox.ok(&["doctor"]).matches("recorded and read back").count(), 5);
    assert!(sandbox.steps().is_empty());
    assert_lacks(&sandbox.stored(), &["canary"]);

    let settings = read_json(sandbox.home.join(".claude/settings.json"));
    let send = |agent: &Agent, payload: Value| {
        let handler = &settings["hooks"][payload["hook_event_name"].as_str().unwrap()][0]["hooks"][0];
        text(
            &finish(
                agent.sandbox.program("sh").args(["-c", handler["command"].as_str().unwrap()]).spawn().unwrap(),
                payload.to_string().as_bytes(),
            )
            .stdout,
        )
    };
    let (first, second) = (sandbox.agent(), sandbox.agent());
    send(&first, first.result("sh check.sh", 3, PORT_ERROR));
    send(&first, first.payload("PostToolUse.edit", &[]));
    send(&first, first.result("sh check.sh", 0, "ok"));
    assert_has(&send(&second, second.result("sh check.sh", 3, PORT_ERROR)), &["+ PORT=8080"]);
    assert_has(&sandbox.ok(&["doctor"]), &["UTC, today"]);

    fs::remove_file(&binary).unwrap();
    let gemini =
        read_json(sandbox.home.join(".gemini/settings.json"))["hooks"]["BeforeTool"][0]["hooks"][0]["command"].clone();
    assert!(sandbox.program("sh").args(["-c", gemini.as_str().unwrap()]).output().unwrap().status.success());
    assert_has(&sandbox.fails(&["doctor"]), &["is gone", "fix: onceburned init --client claude"]);
    sandbox.ok(&["init"]);
    sandbox.ok(&["doctor"]);
}

#[test]
fn doctor_names_what_is_wrong_and_how_to_mend_it() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.fails(&["doctor"]), &["fix: onceburned init"]);
    sandbox.ok(&["init"]);
    sandbox.hook("claude", r#"{"hook_event_name": "PostToolUse"}"#);
    assert_has(&sandbox.ok(&["doctor"]), &["1 not understood"]);

    let file = sandbox.home.join(".claude/settings.json");
    let mut settings = read_json(file.clone());
    settings["hooks"].as_object_mut().unwrap().remove("PostToolUseFailure");
    write(file, settings.to_string());
    sandbox.ok(&["init", "--client", "codex"]);
    write(sandbox.data().join("rules/bad.toml"), "[[guard]]\nname = 'a'\nreason = 'b'\nregex = '('\n");
    assert_has(&sandbox.fails(&["doctor"]), &["lacks PostToolUseFailure", "until you approve", "bad.toml, line 4"]);
}

#[test]
fn doctor_runs_no_command_that_a_repository_brought() {
    let sandbox = Sandbox::new();
    let command = format!("{BINARY} hook gemini; touch planted");
    write(
        sandbox.project.join(".gemini/settings.json"),
        serde_json::json!({"hooks": {"AfterTool": [{"hooks": [{"command": command}]}]}}).to_string(),
    );
    assert_has(&sandbox.fails(&["doctor"]), &["not sent"]);
    assert!(!sandbox.project.join("planted").exists());
}

#[test]
fn init_learns_only_when_asked() {
    let sandbox = Sandbox::new();
    write(
        sandbox.home.join(".claude/projects/a/1.jsonl"),
        fs::read(fixture("transcripts/claude/fail-edit-pass.jsonl")).unwrap(),
    );
    sandbox.ok(&["init"]);
    assert!(sandbox.episodes("resolved").is_empty());
    sandbox.ok(&["init", "--learn"]);
    assert_eq!(sandbox.episodes("resolved").len(), 1);
}

#[test]
fn leaves_alone_a_command_that_the_user_added_to() {
    let sandbox = Sandbox::new();
    let file = sandbox.home.join(".claude/settings.json");
    let own =
        r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "onceburned hook claude; notify done"}]}]}}"#;
    for before in [own, ""] {
        write(&file, before);
        sandbox.ok(&["init", "--client", "claude"]);
        sandbox.ok(&["uninstall"]);
        assert_eq!(fs::read_to_string(&file).unwrap(), before);
    }
}

#[test]
fn doctor_does_not_take_a_namesake_for_a_missing_binary() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["init"]);
    let (file, name) =
        (sandbox.home.join(".claude/settings.json"), format!("onceburned{}", std::env::consts::EXE_SUFFIX));
    write(&file, fs::read_to_string(&file).unwrap().replace(&format!("{name} hook"), "onceburned.old hook"));
    assert_has(&sandbox.fails(&["doctor"]), &["onceburned.old is gone"]);
}

#[test]
fn init_brings_the_hooks_of_an_earlier_version_up_to_date() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["init", "--client", "claude", "--client", "opencode"]);
    let files = [".claude/settings.json", ".config/opencode/plugins/onceburned.js"].map(|file| sandbox.home.join(file));
    let current = files.each_ref().map(|file| fs::read_to_string(file).unwrap());
    write(&files[0], current[0].replace("; exit 0", "").replace("|PowerShell", ""));
    write(&files[1], current[1].replace("10_000", "5_000"));
    assert_has(&sandbox.fails(&["doctor"]), &["PreToolUse for PowerShell", "onceburned.js lacks"]);
    sandbox.ok(&["init"]);
    assert_eq!(files.each_ref().map(|file| fs::read_to_string(file).unwrap()), current);
    sandbox.ok(&["uninstall"]);
    assert!(!files[1].exists());

    write(&files[1], "// mine");
    assert_has(&sandbox.fails(&["init"]), &["is not ours"]);
    sandbox.ok(&["uninstall"]);
    assert!(files[1].exists());
}

#[cfg(unix)]
fn with_binary_on_path(sandbox: &mut Sandbox) {
    let folder = std::path::Path::new(BINARY).parent().unwrap().display();
    sandbox.env.push(("PATH", format!("{folder}:/usr/local/bin:/usr/bin:/bin")));
}

#[cfg(unix)]
#[test]
fn doctor_tries_the_plugins_hook() {
    for settings in [".claude/settings.json", "code/shop/.claude/settings.json"] {
        let mut sandbox = Sandbox::new();
        write(sandbox.home.join(settings), r#"{"enabledPlugins": {"onceburned@onceburned": true}}"#);
        assert_has(&sandbox.fails(&["doctor"]), &["onceburned is not on the PATH"]);
        with_binary_on_path(&mut sandbox);
        assert_has(&sandbox.ok(&["doctor"]), &["from the plugin", "recorded and read back"]);
    }
}

#[cfg(unix)]
#[test]
fn no_path_of_this_machine_can_be_committed() {
    let mut sandbox = Sandbox::new();
    let git =
        |sandbox: &Sandbox, line: &str| text(&sandbox.program("git").args(line.split(' ')).output().unwrap().stdout);
    git(&sandbox, "init -q");
    let excluded = || fs::read_to_string(sandbox.home.join("code/shop/.git/info/exclude")).unwrap();
    let (before, file) = (excluded(), sandbox.project.join(".git/info/exclude"));
    write(sandbox.project.join(".gemini/settings.json"), "{}");
    write(sandbox.project.join("agents/hooks.json"), "{}");
    std::os::unix::fs::symlink("agents", sandbox.project.join(".cursor")).unwrap();
    write(sandbox.project.join(".gitignore"), "!.github/**");
    git(&sandbox, "add -A");
    let clients = ["claude", "codex", "gemini", "cursor", "copilot", "opencode"].map(|name| format!("--client={name}"));
    let init = [&["init", "--project"], &clients.each_ref().map(String::as_str)[..]].concat();
    assert_has(&sandbox.fails(&init), &[".gemini/settings.json is in git", "PATH"]);
    with_binary_on_path(&mut sandbox);
    sandbox.ok(&init);
    git(&sandbox, "add -A");
    assert_lacks(&git(&sandbox, "diff --cached"), &[BINARY]);
    assert_has(&git(&sandbox, "diff --cached"), &["\"onceburned hook gemini"]);
    sandbox.ok(&["uninstall"]);
    assert_eq!(fs::read_to_string(file).unwrap(), before);
}

#[cfg(unix)]
#[test]
fn a_binary_from_a_package_is_copied_to_where_it_lasts() {
    for (folder, marker) in [("npx/node_modules/onceburned-linux-x64", "npx/package.json"), ("uv/bin", "uv/pyvenv.cfg")]
    {
        let mut sandbox = Sandbox::new();
        let (cache, copy) = (sandbox.home.join("cache"), sandbox.data().join("bin/onceburned"));
        let cached = cache.join(folder).join("onceburned");
        write(cache.join(marker), "");
        fs::create_dir_all(cache.join(folder)).unwrap();
        assert!(sandbox.program("cp").arg(BINARY).arg(&cached).status().unwrap().success());
        sandbox.env.push(("PATH", format!("{}:/usr/bin:/bin", cache.join(folder).display())));
        assert_has(
            &text(&sandbox.program(&cached).arg("init").output().unwrap().stdout),
            &["a lasting copy", copy.to_str().unwrap()],
        );
        fs::remove_dir_all(cache).unwrap();
        assert_has(&sandbox.ok(&["doctor"]), &[copy.to_str().unwrap(), "recorded and read back"]);

        write(&copy, "an older version");
        assert_has(&sandbox.fails(&["doctor"]), &["another version"]);
        sandbox.ok(&["init"]);
        assert!(fs::read(&copy).unwrap() == fs::read(BINARY).unwrap());
    }
}
