use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use super::App;
use crate::guard::audit::{Measure, verify};
use crate::guard::{Ruling, built_in_rulings, project_packs};
use crate::model::StepId;
use crate::recall::render::inert;
use crate::rules::Decision;
use crate::support::add_new;

#[derive(Subcommand)]
pub enum Guard {
    /// List the rules, and whether each is on
    Rules,
    /// Show the trust score of recent sessions
    Trust,
    /// List every warning, question, denial and correction
    Audit,
    /// Check that the audit trail was not changed
    Verify,
}

fn word(value: impl serde::Serialize) -> String {
    json!(value).as_str().unwrap_or_default().to_owned()
}

impl Guard {
    pub fn run(self, app: &App) -> Result<()> {
        match self {
            Self::Rules => rules(app),
            Self::Trust => trust(app),
            Self::Audit => audit(app),
            Self::Verify => {
                let (store, _) = app.read()?;
                let (entries, span) = store.rehearse(|| Ok((store.audit()?, store.audit_span()?)))?;
                let (verdict, head) = (verify(&entries, span), entries.last().map(|last| &last.hash));
                if !app.printed(&json!({"intact": verdict.is_ok(), "entries": entries.len(), "head": head}))?
                    && verdict.is_ok()
                {
                    say!(
                        "The audit trail is intact: {} entries{}.",
                        entries.len(),
                        head.map_or_else(String::new, |head| format!(", ending in {head}"))
                    );
                }
                verdict
            }
        }
    }
}

fn rules(app: &App) -> Result<()> {
    let guard = app.guard(&[]);
    let own = built_in_rulings().into_iter().chain(guard.all_rules().map(Ruling::from));
    let mut rules: Vec<(Ruling, bool)> = own.map(|rule| (rule, true)).collect();
    for pack in project_packs(app.home(), &app.project) {
        rules.extend(pack.file.rules.guard.iter().map(|rule| (rule.into(), pack.is_accepted())));
    }
    let is_on = |(rule, is_accepted): &(Ruling, bool)| {
        guard.is_on(rule.gate) && (*is_accepted || rule.decision != Decision::Warn)
    };
    let as_json = |entry @ (rule, is_accepted): &(Ruling, bool)| json!({"name": rule.rule, "gate": rule.gate, "action": rule.decision, "reason": rule.reason, "on": is_on(entry), "accepted": is_accepted});
    if !app.printed(&rules.iter().map(as_json).collect::<Vec<_>>())? {
        for entry @ (rule, is_accepted) in &rules {
            say!(
                "{:<4}{}{}",
                if is_on(entry) { "on" } else { "off" },
                row(rule),
                if *is_accepted { "" } else { " (not accepted)" }
            );
        }
        if rules.iter().any(|(_, is_accepted)| !is_accepted) {
            say!("\n`onceburned import` accepts this repository's rules. Until then, agents do not hear their words.");
        }
        if !app.memory.pipeline.settings.guard.enabled {
            say!("\n`onceburned config set guard.enabled true` turns every gate on.");
        }
    }
    Ok(())
}

pub fn row(rule: &Ruling) -> String {
    format!(
        "{:<5}{:<13}{:<20}{}",
        word(rule.decision),
        word(rule.gate),
        inert(&rule.rule, 60) + " ",
        inert(&rule.reason, 240)
    )
}

fn trust(app: &App) -> Result<()> {
    let (store, _) = app.read()?;
    let entries = store.audit()?;
    let mut threads = Vec::new();
    let active = store.activity(None, None, StepId::FIRST, 500)?.into_iter().map(|activity| activity.thread);
    add_new(&mut threads, &entries.iter().map(|entry| entry.thread).chain(active).collect::<Vec<_>>(), 20);
    let mut scores = Vec::new();
    for thread in threads {
        let own: Vec<_> =
            entries.iter().filter(|entry| entry.thread == thread && entry.decision != Measure::Correct).collect();
        let trust = store.trust(own.first().map_or(thread, |entry| entry.session), thread)?;
        scores
            .push(json!({"thread": thread, "trust": trust, "calls": store.count_calls(thread)?, "stopped": own.len()}));
    }
    if !app.printed(&scores)? {
        say!("{}", if scores.is_empty() { "No session is recorded yet." } else { "session  trust  calls  stopped" });
        for score in &scores {
            say!(
                "{:<7}  {:>5}  {:>5}  {:>7}",
                &word(&score["thread"])[..4],
                score["trust"].to_string(),
                score["calls"].to_string(),
                score["stopped"].to_string()
            );
        }
    }
    Ok(())
}

fn audit(app: &App) -> Result<()> {
    let entries = app.read()?.0.audit()?;
    if !app.printed(&entries)? {
        for entry in &entries {
            let detail = if entry.detail.is_empty() { "(not kept)".into() } else { inert(&entry.detail, 200) };
            say!(
                "{:>4}  {}  {:<7}  {}  {detail}",
                entry.number,
                entry.at.to_seconds(),
                word(entry.decision),
                inert(&entry.rule, 60)
            );
        }
        if entries.is_empty() {
            say!("The guard has not stopped anything yet.");
        }
    }
    Ok(())
}
