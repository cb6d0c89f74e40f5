use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::{App, BOLD, warn};
use crate::client::Client;
use crate::client::transcript::{self, Position, Transcript};
use crate::clock::Time;
use crate::event::{Event, Kind};
use crate::hook::{Check, Task, Work};
use crate::key::Key;
use crate::observe::Status;
use crate::store::{Mark, Store};
use crate::text::{counted, one_line};

/// Learn from past transcripts of Claude Code, Codex and Gemini CLI. Safe to repeat
#[derive(Args)]
pub struct Learn {
    /// Transcripts, or folders of them. By default, the clients' own folders
    pub paths: Vec<PathBuf>,
    /// Store nothing; show what agents would have been told, and when
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Default, Serialize)]
struct Report {
    transcripts: usize,
    steps: u32,
    failures: u32,
    fixes_learned: u32,
    problems: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<Vec<Said>>,
}

#[derive(Serialize)]
struct Said {
    at: Time,
    project: String,
    session: String,
    call: Option<String>,
    /// What the agent had just done.
    after: String,
    text: String,
}

/// From the thread that reads and observes to the one that writes.
enum Message {
    Work(Box<Work>, Said),
    Check(Box<Check>, Said),
    Problem(anyhow::Error),
    Finished { file: Key, size: u64, position: Position },
}

/// Hooks wait for the store's lock only briefly, so it is never held longer than this.
const LONGEST_TRANSACTION: Duration = Duration::from_millis(60);

const READERS: usize = 2;

impl Learn {
    pub fn run(self, app: &App) -> Result<()> {
        self.run_for(app, &Client::INSTALLABLE, false)
    }

    /// Within `init`, only text is printed, and bad lines are no error.
    pub fn run_for(&self, app: &App, clients: &[Client], within_init: bool) -> Result<()> {
        let mut report = Report { advice: self.dry_run.then(Vec::new), ..Report::default() };
        let store = if self.dry_run { Store::in_memory()? } else { app.write()? };
        let mut transcripts = Vec::new();
        let defaults =
            clients.iter().flat_map(|client| client.transcript_folders(app.home())).filter(|_| self.paths.is_empty());
        for path in self.paths.iter().cloned().chain(defaults) {
            for file in transcript::find(&path)? {
                match Transcript::open(file) {
                    Ok(transcript) => {
                        transcripts.extend(resume_point(&store, &transcript)?.map(|from| (transcript, from)))
                    }
                    Err(error) => report.problem(&error),
                }
            }
        }
        transcripts.sort_by_key(|(transcript, _)| transcript.began);
        report.transcripts = transcripts.len();

        let fixes = |store: &Store| {
            store.project_ids()?.into_iter().map(|project| store.count(project, "resolved")).sum::<Result<u32>>()
        };
        let known = fixes(&store)?;
        self.replay(app, &store, transcripts, &mut report)?;
        report.fixes_learned = fixes(&store)?.saturating_sub(known);
        if !self.dry_run && report.steps > 0 {
            store.prune_all(app.now)?;
            app.pipeline.complete_indexes(&store)?;
        }
        if !(within_init && app.json || app.printed(&report)?) {
            report.print()?;
        }
        ensure!(report.problems.is_empty() || within_init || report.steps > 0, "nothing could be learned");
        Ok(())
    }

    fn replay(
        &self,
        app: &App,
        store: &Store,
        transcripts: Vec<(Transcript, Position)>,
        report: &mut Report,
    ) -> Result<()> {
        let progress = ProgressBar::new(transcripts.iter().map(|(transcript, _)| transcript.size).sum());
        progress.set_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}")?);
        let dry_run = self.dry_run;
        std::thread::scope(|scope| {
            // The readers take turns, and so does the writer, which keeps the sessions in order.
            let receivers: Vec<_> = (0..READERS)
                .map(|turn| {
                    let (sender, receiver) = sync_channel(512);
                    let mut own = transcripts.iter().skip(turn).step_by(READERS);
                    scope.spawn(move || {
                        own.try_for_each(|(transcript, from)| read(app, transcript, *from, dry_run, &sender))
                    });
                    receiver
                })
                .collect();
            let mut turn = 0;
            let mut next = |patience| {
                let message = receivers[turn % READERS].recv_timeout(patience).ok();
                message.inspect(|message| turn += usize::from(matches!(message, Message::Finished { .. })))
            };
            while let Some(first) = next(Duration::MAX) {
                let started = Instant::now();
                store.write(|| {
                    self.take(app, store, first, report, &progress)?;
                    // Input that stalls must not keep the lock from the hooks.
                    while let Some(message) = LONGEST_TRANSACTION.checked_sub(started.elapsed()).and_then(&mut next) {
                        self.take(app, store, message, report, &progress)?;
                    }
                    Ok(())
                })?;
                // A waiting hook polls for the lock; this lets it in.
                std::thread::sleep(Duration::from_millis(u64::from(!dry_run) * 3));
            }
            progress.finish_and_clear();
            Ok(())
        })
    }

    fn take(
        &self,
        app: &App,
        store: &Store,
        message: Message,
        report: &mut Report,
        progress: &ProgressBar,
    ) -> Result<()> {
        let (text, said) = match message {
            Message::Work(mut work, said) => {
                let answer = app.pipeline.apply(store, &mut work, self.dry_run)?;
                match &work.task {
                    Task::After(step) if answer.is_new => {
                        report.steps += 1;
                        report.failures += u32::from(step.status == Status::Failed);
                    }
                    Task::Stop if self.dry_run => store.update_index()?,
                    _ => {}
                }
                (answer.advice, said)
            }
            Message::Check(check, said) => {
                let reply = app.pipeline.decide(store, &check)?;
                (reply.refusal.map(|(_, reason)| reason).or(reply.advice), said)
            }
            Message::Problem(error) => {
                progress.suspend(|| report.problem(&error));
                return Ok(());
            }
            Message::Finished { file, size, position } => {
                progress.inc(size);
                let marks = [("size", size), ("bytes", position.bytes), ("lines", position.lines)];
                return marks.into_iter().try_for_each(|(measure, value)| {
                    store.set_mark(Mark::Transcript(file, measure), value as i64, None)
                });
            }
        };
        report
            .advice
            .iter_mut()
            .zip(text.map(|text| Said { text, ..said }))
            .for_each(|(advice, said)| advice.push(said));
        Ok(())
    }
}

/// `None` if there is nothing new in it.
fn resume_point(store: &Store, transcript: &Transcript) -> Result<Option<Position>> {
    let mark =
        |measure| Ok::<_, anyhow::Error>(store.mark(Mark::Transcript(transcript.key, measure))?.unwrap_or(0) as u64);
    Ok(match mark("size")?.cmp(&transcript.size) {
        _ if transcript.is_piped() => Some(Position::default()),
        std::cmp::Ordering::Less => Some(Position { bytes: mark("bytes")?, lines: mark("lines")? }),
        std::cmp::Ordering::Equal => None,
        std::cmp::Ordering::Greater => Some(Position::default()),
    })
}

/// `None` once the other thread has stopped listening.
fn read(app: &App, transcript: &Transcript, from: Position, dry_run: bool, sender: &SyncSender<Message>) -> Option<()> {
    let (mut projects, mut is_clean, mut is_heard) = (HashMap::new(), true, true);
    let mut send = |message| is_heard &= sender.send(message).is_ok();
    let end = transcript.read(from, |event| {
        let event: Event = match event {
            Ok(event) => event,
            Err(error) => return send(Message::Problem(error)),
        };
        let project =
            projects.entry(event.source.cwd.clone()).or_insert_with(|| app.pipeline.project_of(&event.source)).clone();
        let (source, name) = (event.source.clone(), project.name());
        let said = |after: String| Said {
            at: source.at,
            project: name.clone(),
            session: source.session.clone(),
            call: source.call.clone(),
            after,
            text: String::new(),
        };
        if let Kind::After(action, _) = &event.kind
            && dry_run
        {
            send(Message::Check(
                app.pipeline.check(source.clone(), action, project.clone()).into(),
                said("before a call".into()),
            ));
        }
        if let Some(work) = app.pipeline.observe(event, project, false) {
            let after = match &work.task {
                Task::Prompt(step, _) | Task::After(step) => step.summary(),
                Task::Start { .. } | Task::Stop | Task::Audit(_) => "session start".into(),
            };
            send(Message::Work(work.into(), said(after)));
        }
    });
    let position = end.unwrap_or_else(|error| {
        is_clean = false;
        send(Message::Problem(error.context(format!("cannot read {}", transcript.path.display()))));
        from
    });
    send(Message::Finished { file: transcript.key, size: if is_clean { transcript.size } else { 0 }, position });
    is_heard.then_some(())
}

impl Report {
    fn problem(&mut self, error: &anyhow::Error) {
        const SHOWN: usize = 50;
        if self.problems.len() < SHOWN {
            warn(format!("{error:#}"));
            self.problems.push(format!("{error:#}"));
        } else if self.problems.len() == SHOWN {
            self.problems.push("further problems are not listed".into());
            warn(&self.problems[SHOWN]);
        }
    }

    fn print(&self) -> Result<()> {
        for said in self.advice.iter().flatten() {
            say!(
                "{BOLD}{}  {}  {}{BOLD:#}\n{}\n",
                said.at.to_seconds(),
                one_line(&said.project),
                said.after,
                said.text
            );
        }
        let fixes = if self.fixes_learned == 1 { "1 fix".into() } else { format!("{} fixes", self.fixes_learned) };
        let found = format!("{}, {}, {fixes} learned", counted(self.steps, "step"), counted(self.failures, "failure"));
        match &self.advice {
            _ if self.transcripts == 0 => {
                say!("Found no transcripts with anything new. `onceburned learn PATH` reads them from elsewhere.")
            }
            Some(advice) => say!(
                "Read {}: {found}. It would have spoken {}. Nothing was stored.",
                counted(self.transcripts, "transcript"),
                counted(advice.len(), "time")
            ),
            None => say!(
                "Read {}: {found}. See them with `onceburned show --all`.",
                counted(self.transcripts, "transcript")
            ),
        }
        Ok(())
    }
}
