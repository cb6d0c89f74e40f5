//! What `doctor` checks: the store, the settings, each client's hooks, and the log of faults.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::plan::{Hook, Installed};
use super::{binary, line};
use crate::client::Client;
use crate::engine::Memory;
use crate::guard::project_packs;
use crate::rules::read_packs;
use crate::store::{DATABASE, Store, describe, faults, is_ruined, spool};
use crate::support::clock::{Time, WEEK};
use crate::support::home::{Home, hooks_disabled};
use crate::support::paths::{find_on_path, real};
use crate::support::project::Project;
use crate::support::settings::Settings;
use crate::support::text::{counted, one_line};

/// About what the store's log grows to.
const ROOM: usize = 256 << 10;

#[derive(Serialize)]
pub struct Checkup {
    pub check: String,
    pub ok: bool,
    pub detail: String,
    /// The command or the step that mends it.
    pub fix: Option<String>,
}

#[derive(Default)]
pub struct Checkups(pub Vec<Checkup>);

impl Checkups {
    /// Says whether it is well.
    pub fn add(&mut self, check: &str, result: Result<impl Into<String>>, fix: &str) -> bool {
        let ok = result.is_ok();
        let detail = one_line(&result.map_or_else(|error| describe(&error), Into::into));
        self.0.push(Checkup { check: check.into(), ok, detail, fix: (!ok).then(|| fix.into()) });
        ok
    }
}

/// `project` is the one whose settings and packs are checked beside the user's.
pub fn check_all(memory: &Memory, project: &Project, checkups: &mut Checkups) {
    let store = check_store(memory, checkups);
    check_settings(memory, project, checkups);
    let installed = Vec::from_iter(
        Client::installable().map(|client| check_client(memory, project, client, store.as_ref(), checkups)),
    );
    let has_custom_agent = store
        .as_ref()
        .is_some_and(|store| store.last_live_event(Client::Generic.name()).is_ok_and(|last| last.is_some()));
    if !installed.contains(&true) && !has_custom_agent {
        checkups.add("hooks", Err::<String, _>(anyhow::anyhow!("no client has them")), "onceburned init");
    }
    check_log(memory, store.as_ref(), checkups);
}

fn check_store(memory: &Memory, checkups: &mut Checkups) -> Option<Store> {
    let data = &memory.home().data;
    let open = || {
        let store = memory.store_or_empty()?;
        store.check()?;
        let folder = data.ancestors().find(|folder| folder.exists()).unwrap_or(data);
        // A full disk still has room for an empty file.
        let probe =
            tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(&vec![1; ROOM]).and(file.sync_all()));
        probe.with_context(|| format!("cannot write in {}", folder.display()))?;
        anyhow::Ok(store)
    };
    let store = match open() {
        Ok(store) => store,
        Err(error) => {
            let fix = match () {
                _ if is_ruined(&error) => "onceburned doctor --repair".into(),
                _ if error.is::<crate::store::Newer>() => "install the latest onceburned".into(),
                _ => format!("give {} room and write access, or set ONCEBURNED_HOME to another folder", data.display()),
            };
            checkups.add("store", Err::<String, _>(error), &fix);
            return None;
        }
    };
    checkups.add("store", Ok(data.join(DATABASE).display().to_string()), "");
    for file in Store::set_aside(data) {
        checkups.add("set aside", Ok(format!("{}, by a repair; delete it once you miss nothing", file.display())), "");
    }
    checkups.add("index", store.check_index().map(|()| "sound"), "onceburned doctor --repair");
    #[cfg(feature = "semantic")]
    {
        let folder = &memory.pipeline.semantic.model_folder;
        let model = memory.pipeline.semantic.has_model().then(|| crate::semantic::model::check(folder));
        let state = model.map_or(Ok("not downloaded, so recall goes by words alone"), |model| model.map(|()| "sound"));
        checkups.add("model", state, "onceburned semantic download");
        checkups.add("vectors", memory.pipeline.semantic.check().map(|()| "sound"), "onceburned doctor --repair");
    }
    Some(store)
}

fn check_settings(memory: &Memory, project: &Project, checkups: &mut Checkups) {
    let state =
        if hooks_disabled() { "valid, but ONCEBURNED_DISABLE turns the hooks off in this shell" } else { "valid" };
    checkups.add("settings", Settings::load(memory.home()).map(|_| state), "correct that line");
    for folder in [memory.home().packs(), project.packs()] {
        for error in read_packs(&folder).into_iter().flat_map(|pack| pack.broken) {
            checkups.add("rule pack", Err::<String, _>(error), "correct that line; the other rules still apply");
        }
    }
    for pack in project_packs(memory.home(), project).iter().filter(|pack| !pack.is_accepted()) {
        let state = format!("{} is not accepted; read it, then run `onceburned import`", pack.file.path.display());
        checkups.add("rule pack", Ok(state), "");
    }
}

/// False if the client has none of our hooks.
fn check_client(
    memory: &Memory,
    project: &Project,
    client: Client,
    store: Option<&Store>,
    checkups: &mut Checkups,
) -> bool {
    let name = client.name();
    let check_hooks = |checkups: &mut Checkups, hooks: &[Hook], in_project, fix: &str| {
        if checkups.add(&format!("{name} binary"), check_binaries(hooks, memory.home()), fix) && store.is_some() {
            checkups.add(&format!("{name} canary"), canary(client, &hooks[0], memory.home(), in_project), fix);
        }
    };
    let mut is_installed = client.is_plugin_enabled(memory.home(), &project.root);
    if is_installed {
        checkups.add(&format!("{name} hooks"), Ok("from the plugin"), "");
        let hook = Hook { command: line::write(Path::new(line::NAME), client), binary: line::NAME.into() };
        check_hooks(
            checkups,
            &[hook],
            false,
            "put the native binary on your PATH, or use `onceburned init` in place of the plugin",
        );
    }
    let mut files = vec![
        (client.settings_file(memory.home(), None), false),
        (client.settings_file(memory.home(), Some(&project.root)), true),
    ];
    files.dedup_by(|a, b| a.0 == b.0);
    for (file, in_project) in files {
        let init = format!("onceburned init --client {name}{}", if in_project { " --project" } else { "" });
        let Installed { hooks, lacks } = match client.installed(&file) {
            Ok(installed) if installed.hooks.is_empty() => continue,
            Ok(installed) => installed,
            Err(error) => {
                checkups.add(&format!("{name} hooks"), Err::<String, _>(error), "correct that file");
                continue;
            }
        };
        is_installed = true;
        checkups.add(&format!("{name} hooks"), every_event(&lacks, &file), &init);
        if client.are_hooks_off(&file) {
            let off = Err::<String, _>(anyhow::anyhow!("{} turns all hooks off", file.display()));
            checkups.add(
                &format!("{name} settings"),
                off,
                "remove `disableAllHooks` or `hooksConfig.enabled` from that file",
            );
        }
        check_hooks(checkups, &hooks, in_project, &init);
        if client == Client::Codex {
            let approval = client.unapproved_events(memory.home(), &file).and_then(|events| {
                ensure!(events.is_empty(), "Codex skips these until you approve them: {}", events.join(", "));
                Ok("approved")
            });
            checkups.add("codex approval", approval, "start `codex`, and accept the hooks when it asks");
        }
    }
    if let Some(store) = store.filter(|_| is_installed) {
        let last = store.last_live_event(name).map(|last| {
            last.map_or("none yet".into(), |at| format!("{} UTC, {}", at.to_seconds(), at.ago(Time::now())))
        });
        checkups.add(&format!("{name} last event"), last, "onceburned doctor --repair");
    }
    is_installed
}

fn every_event(lacks: &[String], file: &Path) -> Result<String> {
    ensure!(lacks.is_empty(), "{} lacks {}", file.display(), lacks.join(", "));
    Ok(format!("on every event, in {}", file.display()))
}

fn check_binaries(hooks: &[Hook], home: &Home) -> Result<String> {
    let mut binaries: Vec<&PathBuf> = hooks.iter().map(|hook| &hook.binary).collect();
    binaries.dedup();
    for named in binaries {
        let (shown, is_a_name) = (named.display(), named.components().count() == 1);
        let file = if is_a_name { find_on_path(&named.to_string_lossy()) } else { Some(named.clone()) };
        let file = file.with_context(|| format!("{shown} is not on the PATH"))?;
        ensure!(file.is_file(), "{shown} is gone");
        ensure!(
            !is_a_name || real(&file).extension().is_none_or(|end| end != "js"),
            "{shown} starts Node, which is slow"
        );
        ensure!(file != binary::copy(home) || binary::is_this_program(&file)?, "{shown} is a copy of another version");
    }
    Ok(hooks[0].binary.display().to_string())
}

fn canary(client: Client, handler: &Hook, home: &Home, in_project: bool) -> Result<&'static str> {
    // A project's file may have come with a clone, and could name any program.
    let is_this_program = handler.binary == *line::NAME
        || handler.binary == binary::copy(home)
        || real(&handler.binary) == real(&env::current_exe()?);
    if in_project && !(is_this_program && handler.command == line::write(&handler.binary, client)) {
        return Ok("not sent: the project's command is not one that this binary wrote");
    }
    let word = format!("canary-{}", Time::now().0);
    // Which shell a client takes on Windows is not known.
    let (program, arguments) = match cfg!(windows) {
        true => (handler.binary.as_path(), ["hook", client.name()]),
        false => (Path::new("sh"), ["-c", &handler.command]),
    };
    let mut hook = Command::new(program)
        .args(arguments)
        .env_remove("ONCEBURNED_DISABLE")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start the hook")?;
    // The system's temporary folder, since the current one may be ignored.
    let payload = (client.adapter().canary)(&word, &env::temp_dir().to_string_lossy());
    let sent = hook.stdin.take().context("no pipe")?.write_all(payload.to_string().as_bytes());
    let reply = hook.wait_with_output()?;
    ensure!(
        sent.is_ok() && String::from_utf8_lossy(&reply.stdout).contains(&word),
        "a test event did not come back from `{}`",
        handler.command
    );
    Ok("recorded and read back, leaving no trace")
}

fn check_log(memory: &Memory, store: Option<&Store>, checkups: &mut Checkups) {
    let data = &memory.home().data;
    let drained = store.filter(|store| store.is_on_disk()).map_or(Ok(()), |store| memory.pipeline.drain_spool(store));
    let waiting = drained.map(|()| format!("{} waiting", counted(spool::waiting(data).len(), "step")));
    checkups.add("spool", waiting, "onceburned doctor --repair");
    if let Some(at) = faults::last_loss(data) {
        let loss = anyhow::anyhow!("some could not be stored, last {}", at.ago(Time::now()));
        let fix = "check that the disk has room, run `onceburned learn` to read them from the transcripts, then `onceburned doctor --repair`";
        checkups.add("lost steps", Err::<String, _>(loss), fix);
    }
    let (payloads, faults): (Vec<_>, Vec<_>) =
        faults::recent(&memory.home().data, Time::now().minus(WEEK)).into_iter().partition(|fault| fault.is_payload);
    for (check, what, faults) in [("faults", "in hooks", faults), ("payloads", "not understood", payloads)] {
        let last = faults.last().map_or_else(String::new, |last| {
            format!("; the last, {} from {}: {}", last.at.ago(Time::now()), last.client, last.message)
        });
        checkups.add(check, Ok(format!("{} {what} this week{last}", faults.len())), "");
    }
}
