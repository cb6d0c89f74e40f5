//! Learns from the past: the events of transcripts, or any others.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::Memory;
use super::pipeline::{Observation, Observed, Pipeline};
use crate::client::transcript::{self, Position, Transcript};
use crate::model::{Event, EventKind, Source, Standing, Status};
use crate::report::stats::{Repeated, most_repeated};
use crate::store::{Meta, Store};
use crate::support::clock::Time;
use crate::support::key::Key;

/// Hooks wait for the store's lock only briefly, so it is never held longer than this.
const LONGEST_TRANSACTION: Duration = Duration::from_millis(60);

const READERS: usize = 2;

const MAX_PROBLEMS: usize = 50;

#[derive(Default, Serialize)]
pub struct ReplayReport {
    pub transcripts: usize,
    pub steps: u32,
    pub failures: u32,
    pub fixes_learned: u32,
    pub problems: Vec<String>,
    pub most_repeated: Vec<Repeated>,
    /// Only in a dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<Vec<Said>>,
}

#[derive(Serialize)]
pub struct Said {
    pub at: Time,
    project: String,
    pub root: String,
    session: String,
    call: Option<String>,
    /// What the agent had just done.
    pub after: String,
    pub text: String,
}

/// From a thread that reads and observes to the one that writes.
enum Message {
    Observed(Box<Observation>, Source),
    Problem(Error),
    Finished { file: Key, size: u64, position: Position },
}

/// The writing side.
struct Replay<'a> {
    pipeline: &'a Pipeline,
    store: Store,
    report: ReplayReport,
    progress: ProgressBar,
}

impl Memory {
    /// Learns from past events, oldest first, and advises on none. For many events this is much quicker than
    /// [`Memory::handle`]. It passes over those that it has seen, and any [`EventKind::Before`].
    pub fn replay(&self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let memory = self.reopened()?;
        let mut replay = Replay::new(&memory, false)?;
        std::thread::scope(|scope| {
            let (sender, receiver) = sync_channel(512);
            let writer = scope.spawn(move || replay.write(&[receiver]).and_then(|()| replay.finish()));
            let mut observe = observer(&memory.pipeline, &sender);
            events.into_iter().filter(|event| !matches!(event.kind, EventKind::Before(_))).all(&mut observe);
            drop(observe);
            drop(sender);
            writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Reads what is new in the transcripts at or below `paths`. A dry run learns into a store that lives in memory.
    pub(crate) fn replay_transcripts(&self, paths: &[PathBuf], dry_run: bool) -> Result<ReplayReport> {
        let mut replay = Replay::new(self, dry_run)?;
        let mut transcripts = Vec::new();
        for file in paths.iter().map(|path| transcript::find(path)).collect::<Result<Vec<_>>>()?.concat() {
            let found = Transcript::all_in(file).inspect_err(|error| replay.report.note_problem(error));
            for transcript in found.into_iter().flatten() {
                transcripts.extend(resume_point(&replay.store, &transcript)?.map(|from| (transcript, from)));
            }
        }
        transcripts.sort_by_key(|(transcript, _)| transcript.began);
        replay.report.transcripts = transcripts.len();
        replay.progress = ProgressBar::new(transcripts.iter().map(|(transcript, _)| transcript.size).sum())
            .with_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}")?);

        let (known, pipeline) = (replay.count_fixes()?, &self.pipeline);
        std::thread::scope(|scope| {
            let start_reader = |turn| {
                let (sender, receiver) = sync_channel(512);
                let mut own = transcripts.iter().skip(turn).step_by(READERS);
                scope.spawn(move || own.all(|(transcript, from)| read(pipeline, transcript, *from, dry_run, &sender)));
                receiver
            };
            replay.write(&(0..READERS).map(start_reader).collect::<Vec<_>>())
        })?;
        replay.report.fixes_learned = replay.count_fixes()?.saturating_sub(known);
        if replay.report.steps > 0 {
            replay.report.most_repeated = most_repeated(&replay.store, 5)?;
        }
        replay.finish().map(|()| replay.report)
    }
}

impl<'a> Replay<'a> {
    fn new(memory: &'a Memory, dry_run: bool) -> Result<Self> {
        let pipeline = &memory.pipeline;
        let store = if dry_run { Store::in_memory(&pipeline.rules)? } else { memory.write()? };
        let report = ReplayReport { advice: dry_run.then(Vec::new), ..ReplayReport::default() };
        Ok(Self { pipeline, store, report, progress: ProgressBar::hidden() })
    }

    fn count_fixes(&self) -> Result<u32> {
        self.store.project_ids()?.into_iter().map(|project| self.store.count(project, Standing::Resolved)).sum()
    }

    /// The readers take turns, a transcript each, and so does the writer, which keeps the sessions in order.
    fn write(&mut self, readers: &[Receiver<Message>]) -> Result<()> {
        let mut turn = 0;
        let mut next = |wait| {
            let message = readers[turn % readers.len()].recv_timeout(wait).ok();
            message.inspect(|message| turn += usize::from(matches!(message, Message::Finished { .. })))
        };
        let Self { pipeline, store, report, progress } = self;
        while let Some(first) = next(Duration::MAX) {
            let started = Instant::now();
            // Input that stalls must not keep the lock from the hooks.
            let more = std::iter::from_fn(|| LONGEST_TRANSACTION.checked_sub(started.elapsed()).and_then(&mut next));
            store.write(|| {
                [first].into_iter().chain(more).try_for_each(|message| report.take(message, pipeline, store, progress))
            })?;
            // A waiting hook polls for the lock; this lets it in.
            std::thread::sleep(Duration::from_millis(u64::from(store.is_on_disk()) * 3));
        }
        progress.finish_and_clear();
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        if self.store.is_on_disk() && self.report.steps > 0 {
            self.store.prune_all(Time::now())?;
            self.pipeline.complete_indexes(&self.store)?;
        }
        Ok(())
    }
}

impl ReplayReport {
    fn take(&mut self, message: Message, pipeline: &Pipeline, store: &Store, progress: &ProgressBar) -> Result<()> {
        match message {
            Message::Observed(mut observation, source) => {
                let answer = pipeline.apply(store, &mut observation, self.advice.is_some())?;
                match &observation.what {
                    Observed::After(step) if answer.is_new => {
                        self.steps += 1;
                        self.failures += u32::from(step.status == Status::Failed);
                    }
                    Observed::Ended(step) if answer.is_new => self.failures += u32::from(step.status == Status::Failed),
                    Observed::Stop if self.advice.is_some() => store.update_index()?,
                    _ => {}
                }
                if let Some((advice, text)) = self.advice.as_mut().zip(answer.reply.text()) {
                    advice.push(Said::new(&observation, source, text));
                }
            }
            Message::Problem(error) => self.note_problem(&error),
            Message::Finished { file, size, position } => {
                progress.inc(size);
                for (measure, value) in [("size", size), ("bytes", position.bytes), ("lines", position.lines)] {
                    store.set_meta(Meta::Transcript(file, measure), value as i64, None)?;
                }
            }
        }
        Ok(())
    }

    fn note_problem(&mut self, error: &Error) {
        match self.problems.len() {
            ..MAX_PROBLEMS => self.problems.push(format!("{error:#}")),
            MAX_PROBLEMS => self.problems.push("further problems are not listed".into()),
            _ => {}
        }
    }
}

impl Said {
    fn new(observation: &Observation, Source { at, session, call, .. }: Source, text: &str) -> Self {
        let after = match &observation.what {
            Observed::Prompt(step, _) | Observed::After(step) | Observed::Ended(step) => step.summary(),
            Observed::Before(_) => "before a call".into(),
            Observed::Start { .. } | Observed::Stop | Observed::Audit(_) => "session start".into(),
        };
        let project = &observation.actor.project;
        Self {
            at,
            project: project.name(),
            root: project.main.to_string_lossy().into(),
            session,
            call,
            after,
            text: text.into(),
        }
    }
}

/// `None` if there is nothing new in it.
fn resume_point(store: &Store, transcript: &Transcript) -> Result<Option<Position>> {
    let stored =
        |measure| Ok::<_, anyhow::Error>(store.meta(Meta::Transcript(transcript.key, measure))?.unwrap_or(0) as u64);
    Ok(match stored("size")?.cmp(&transcript.size) {
        _ if transcript.is_piped() => Some(Position::default()),
        std::cmp::Ordering::Less => Some(Position { bytes: stored("bytes")?, lines: stored("lines")? }),
        std::cmp::Ordering::Equal => None,
        std::cmp::Ordering::Greater => Some(Position::default()),
    })
}

/// Observes each event that it is given and sends it on. It returns false once the writer has stopped listening.
fn observer(pipeline: &Pipeline, sender: &SyncSender<Message>) -> impl FnMut(Event) -> bool {
    let mut projects = HashMap::new();
    move |event| {
        let source = event.source.clone();
        let project = projects.entry(source.cwd.clone()).or_insert_with(|| pipeline.project_of(&source)).clone();
        let observation = pipeline.observe(event, project, false);
        observation.is_none_or(|observation| sender.send(Message::Observed(observation.into(), source)).is_ok())
    }
}

/// False once the writer has stopped listening.
fn read(
    pipeline: &Pipeline,
    transcript: &Transcript,
    from: Position,
    dry_run: bool,
    sender: &SyncSender<Message>,
) -> bool {
    let mut observe = observer(pipeline, sender);
    let end = transcript.read(from, |event| match event {
        Ok(event) => {
            // A transcript has only the result of a call.
            if dry_run && let EventKind::After(action, _) = &event.kind {
                observe(Event { source: event.source.clone(), kind: EventKind::Before(action.clone()) });
            }
            observe(event);
        }
        Err(error) => drop(sender.send(Message::Problem(error))),
    });
    let (size, position) = end.map(|position| (transcript.size, position)).unwrap_or_else(|error| {
        drop(sender.send(Message::Problem(error.context(format!("cannot read {}", transcript.path.display())))));
        (0, from)
    });
    sender.send(Message::Finished { file: transcript.key, size, position }).is_ok()
}
