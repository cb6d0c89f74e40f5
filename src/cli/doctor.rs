use std::env;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::App;
use crate::client::Client;
use crate::client::install::Handler;
use crate::clock::WEEK;
use crate::guard::project_packs;
use crate::home::hooks_disabled;
use crate::rules::read_packs;
use crate::settings::Settings;
use crate::store::{DATABASE, Patience, Salvage, Store, describe, faults, is_ruined, spool};
use crate::text::{counted, one_line};

/// About what the store's log grows to.
const ROOM: usize = 256 << 10;

/// Check the hooks, the store and the settings. Fails if something needs mending
#[derive(Args)]
pub struct Doctor {
    /// Rebuild the index, and move all that can be read from a damaged database into a new one
    #[arg(long)]
    repair: bool,
    /// With --repair, only say what it would do
    #[arg(long, requires = "repair")]
    dry_run: bool,
}

#[derive(Serialize)]
struct Finding {
    check: String,
    ok: bool,
    detail: String,
    /// The command or the step that mends it.
    fix: Option<String>,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    /// Says whether it is well.
    fn add(&mut self, check: &str, result: Result<impl Into<String>>, fix: &str) -> bool {
        let ok = result.is_ok();
        let detail = one_line(&result.map_or_else(|error| describe(&error), Into::into));
        self.0.push(Finding { check: check.into(), ok, detail, fix: (!ok).then(|| fix.into()) });
        ok
    }
}

impl Doctor {
    pub fn run(self, app: &App) -> Result<()> {
        let mut findings = Findings::default();
        if self.repair {
            findings.add("repair", self.repair(app), "mend that, and run `onceburned doctor --repair` again");
        }
        let store = check_store(app, &mut findings);
        check_settings(app, &mut findings);
        let installed = Client::INSTALLABLE.map(|client| check_client(app, client, store.as_ref(), &mut findings));
        let has_custom_agent = store
            .as_ref()
            .is_some_and(|store| store.last_live_event(Client::Generic.name()).is_ok_and(|last| last.is_some()));
        if !installed.contains(&true) && !has_custom_agent {
            findings.add("hooks", Err::<String, _>(anyhow::anyhow!("no client has them")), "onceburned init");
        }
        check_log(app, store.as_ref(), &mut findings);

        let problems = findings.0.iter().filter(|finding| !finding.ok).count();
        if !app.printed(&json!({"ok": problems == 0, "checks": findings.0}))? {
            for Finding { check, ok, detail, fix } in &findings.0 {
                let colour = if *ok { anstyle::AnsiColor::Green } else { anstyle::AnsiColor::Red }.on_default();
                say!("{colour}{}{colour:#}  {check:<18}{detail}", if *ok { "ok  " } else { "FAIL" });
                if let Some(fix) = fix {
                    say!("      {:<18}fix: {fix}", "");
                }
            }
        }
        ensure!(problems == 0, "{} to mend", counted(problems, "problem"));
        Ok(())
    }

    fn repair(&self, app: &App) -> Result<String> {
        let data = &app.home().data;
        let mut done = Vec::new();
        match Store::open_or_empty(data, Patience::Command).and_then(|store| store.check()) {
            Err(error) if is_ruined(&error) => {
                let Salvage { lessons, notes, others, set_aside } = Store::salvage(data, app.now, self.dry_run)?;
                done.push(format!(
                    "salvage {}, {} and {} from the damaged database, which is kept as {}",
                    counted(lessons, "lesson"),
                    counted(notes, "note"),
                    counted(others, "other record"),
                    set_aside.display()
                ));
            }
            other => other?,
        }
        done.push("rebuild the index".into());
        if !self.dry_run {
            let store = Store::open(data, Patience::Command)?;
            store.discard_index()?;
            store.write(|| store.relink_all())?;
            app.pipeline.drain_spool(&store)?;
            store.discard_vectors()?;
            app.pipeline.complete_indexes(&store)?;
            faults::clear(data)?;
        }
        Ok(format!("{}: {}", if self.dry_run { "would" } else { "done" }, done.join(", and ")))
    }
}

fn check_store(app: &App, findings: &mut Findings) -> Option<Store> {
    let data = &app.home().data;
    let open = || {
        let store = Store::open_or_empty(data, Patience::Command)?;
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
            findings.add("store", Err::<String, _>(error), &fix);
            return None;
        }
    };
    findings.add("store", Ok(data.join(DATABASE).display().to_string()), "");
    for file in Store::set_aside(data) {
        findings.add("set aside", Ok(format!("{}, by a repair; delete it once you miss nothing", file.display())), "");
    }
    findings.add("index", store.check_index().map(|()| "sound"), "onceburned doctor --repair");
    #[cfg(feature = "semantic")]
    {
        let folder = &app.pipeline.semantic.model_folder;
        let model = app.pipeline.semantic.has_model().then(|| crate::semantic::model::check(folder));
        let state = model.map_or(Ok("not downloaded, so recall goes by words alone"), |model| model.map(|()| "sound"));
        findings.add("model", state, "onceburned semantic download");
        findings.add("vectors", app.pipeline.semantic.check().map(|()| "sound"), "onceburned doctor --repair");
    }
    Some(store)
}

fn check_settings(app: &App, findings: &mut Findings) {
    let state =
        if hooks_disabled() { "valid, but ONCEBURNED_DISABLE turns the hooks off in this shell" } else { "valid" };
    findings.add("settings", Settings::load(app.home()).map(|_| state), "correct that line");
    for folder in [app.home().packs(), app.project.packs()] {
        for error in read_packs(&folder).into_iter().flat_map(|pack| pack.broken) {
            findings.add("rule pack", Err::<String, _>(error), "correct that line; the other rules still apply");
        }
    }
    for pack in project_packs(app.home(), &app.project).iter().filter(|pack| !pack.is_accepted()) {
        let state = format!("{} is not accepted; read it, then run `onceburned import`", pack.file.path.display());
        findings.add("rule pack", Ok(state), "");
    }
}

/// False if the client has none of our hooks.
fn check_client(app: &App, client: Client, store: Option<&Store>, findings: &mut Findings) -> bool {
    let name = client.name();
    let mut is_installed =
        client.is_plugin_enabled(app.home()) && findings.add(&format!("{name} hooks"), Ok("from the plugin"), "");
    let mut files = vec![
        (client.settings_file(app.home(), None), false),
        (client.settings_file(app.home(), Some(&app.project.root)), true),
    ];
    files.dedup_by(|a, b| a.0 == b.0);
    for (file, in_project) in files {
        let init = format!("onceburned init --client {name}{}", if in_project { " --project" } else { "" });
        let handlers = match client.handlers(&file) {
            Ok(handlers) if handlers.is_empty() => continue,
            Ok(handlers) => handlers,
            Err(error) => {
                findings.add(&format!("{name} hooks"), Err::<String, _>(error), "correct that file");
                continue;
            }
        };
        is_installed = true;
        findings.add(&format!("{name} hooks"), every_event(client, &handlers, &file), &init);
        if client.are_hooks_off(&file) {
            let off = Err::<String, _>(anyhow::anyhow!("{} turns all hooks off", file.display()));
            findings.add(
                &format!("{name} settings"),
                off,
                "remove `disableAllHooks` or `hooksConfig.enabled` from that file",
            );
        }
        if findings.add(&format!("{name} binary"), binary(&handlers), &init) && store.is_some() {
            findings.add(&format!("{name} canary"), canary(app, client, &handlers[0], in_project), &init);
        }
        if client == Client::Codex {
            let approval = client.unapproved_events(app.home(), &file).and_then(|events| {
                ensure!(events.is_empty(), "Codex skips these until you approve them: {}", events.join(", "));
                Ok("approved")
            });
            findings.add("codex approval", approval, "start `codex`, and accept the hooks when it asks");
        }
    }
    if let Some(store) = store.filter(|_| is_installed) {
        let last = store
            .last_live_event(name)
            .map(|last| last.map_or("none yet".into(), |at| format!("{} UTC, {}", at.to_seconds(), at.ago(app.now))));
        findings.add(&format!("{name} last event"), last, "onceburned doctor --repair");
    }
    is_installed
}

fn every_event(client: Client, handlers: &[Handler], file: &Path) -> Result<String> {
    let mut missing = client.events();
    missing.retain(|event| handlers.iter().all(|handler| handler.event != *event));
    ensure!(missing.is_empty(), "{} lacks {}", file.display(), missing.join(", "));

    Ok(format!("on every event, in {}", file.display()))
}

fn binary(handlers: &[Handler]) -> Result<String> {
    let on_path = |name: &Path| {
        let name = format!("{}{}", name.display(), env::consts::EXE_SUFFIX);
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(&name).is_file())
    };
    match handlers.iter().find(|handler| !handler.binary.is_file() && !on_path(&handler.binary)) {
        Some(handler) => bail!("{} is gone", handler.binary.display()),
        None => Ok(handlers[0].binary.display().to_string()),
    }
}

fn canary(app: &App, client: Client, handler: &Handler, in_project: bool) -> Result<&'static str> {
    // A project's file may have come with a clone, and could name any program.
    let is_this_program = handler.binary.canonicalize().ok() == env::current_exe()?.canonicalize().ok()
        && handler.command == client.command_line(&handler.binary);
    if in_project && !is_this_program {
        return Ok("not sent: the project's command is not one that this binary wrote");
    }
    let word = format!("canary-{}", app.now.0);
    let mut hook = match client {
        // Git's bash, which Claude Code uses there, is seldom on the PATH.
        Client::Claude if cfg!(windows) => Command::new(&handler.binary),
        _ => Command::new(if cfg!(windows) { "powershell" } else { "sh" }),
    };
    hook.args(if hook.get_program() == handler.binary { ["hook", client.name()] } else { ["-c", &handler.command] })
        .env_remove("ONCEBURNED_DISABLE")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut hook = hook.spawn().context("cannot start the hook")?;
    // The system's temporary folder, since the current one may be ignored.
    let sent =
        hook.stdin.take().context("no pipe")?.write_all(client.canary(&word, &env::temp_dir()).to_string().as_bytes());
    let reply = hook.wait_with_output()?;
    ensure!(
        sent.is_ok() && String::from_utf8_lossy(&reply.stdout).contains(&word),
        "a test event did not come back from `{}`",
        handler.command
    );
    Ok("recorded and read back, leaving no trace")
}

fn check_log(app: &App, store: Option<&Store>, findings: &mut Findings) {
    let data = &app.home().data;
    let drained = store.filter(|store| store.is_on_disk()).map_or(Ok(()), |store| app.pipeline.drain_spool(store));
    let waiting = drained.map(|()| format!("{} waiting", counted(spool::waiting(data).len(), "step")));
    findings.add("spool", waiting, "onceburned doctor --repair");
    if let Some(at) = faults::last_loss(data) {
        let loss = anyhow::anyhow!("some could not be stored, last {}", at.ago(app.now));
        let fix = "check that the disk has room, run `onceburned learn` to read them from the transcripts, then `onceburned doctor --repair`";
        findings.add("lost steps", Err::<String, _>(loss), fix);
    }
    let (payloads, faults): (Vec<_>, Vec<_>) =
        faults::recent(&app.home().data, app.now.minus(WEEK)).into_iter().partition(|fault| fault.is_payload);
    for (check, what, faults) in [("faults", "in hooks", faults), ("payloads", "not understood", payloads)] {
        let last = faults.last().map_or_else(String::new, |last| {
            format!("; the last, {} from {}: {}", last.at.ago(app.now), last.client, last.message)
        });
        findings.add(check, Ok(format!("{} {what} this week{last}", faults.len())), "");
    }
}
