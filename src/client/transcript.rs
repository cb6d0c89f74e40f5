//! Streams a client's transcript as the events that its hooks would have sent.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::read::MultiGzDecoder;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Client, claude, json, opencode};
use crate::model::{Event, EventKind, Source};
use crate::support::clock::Time;
use crate::support::key::Key;
use crate::support::text::{head, lossy, without_bom};

const MAX_LINE: u64 = 64 << 20;

pub trait Reader {
    /// False for a line that cannot matter, which is then only checked to be JSON.
    fn wants(&self, _line: &str) -> bool {
        true
    }

    fn read(&mut self, row: Value, events: &mut Vec<Event>) -> Result<()>;

    /// No call is waiting for its result, so a later run can start from here.
    fn is_idle(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    pub bytes: u64,
    pub lines: u64,
}

pub struct Transcript {
    pub path: PathBuf,
    pub size: u64,
    pub began: Time,
    /// Changes if another file takes its place.
    pub key: Key,
    /// Which one it is, in a database of them.
    session: Option<String>,
}

/// Gives a new reader the lines with `needle` at the end of a transcript, more of them each time, until `find` succeeds.
pub fn look_back<R: Reader + Default, T>(file: &Path, needle: &str, find: impl Fn(R) -> Option<T>) -> Option<T> {
    [256 << 10, 16 << 20].into_iter().find_map(|bytes| {
        let mut reader = R::default();
        for line in json::end_of_file(file, bytes)?.lines().filter(|line| line.contains(needle)) {
            // The first line is cut.
            drop(read_line(&mut reader, line, &mut Vec::new()));
        }
        find(reader)
    })
}

/// `path` itself, or the transcripts below it.
pub fn find(path: &Path) -> Result<Vec<PathBuf>> {
    if path == "-" || !std::fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_transcript = |name: &str| {
        [".jsonl", ".jsonl.gz", ".jsonl.zst"].iter().any(|end| name.ends_with(end))
            || name.starts_with("opencode") && name.ends_with(".db")
            || name.starts_with("session-") && name.ends_with(".json")
    };
    let files = walkdir::WalkDir::new(path)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    Ok(files.filter(|file| is_transcript(&file.file_name().to_string_lossy())).map(|file| file.into_path()).collect())
}

fn open(path: &Path, skip: u64) -> Result<Box<dyn BufRead>> {
    if path == "-" {
        return Ok(Box::new(io::stdin().lock()));
    }
    let mut file = File::open(path)?;
    let unpacked: Box<dyn Read> = match path.extension().and_then(|end| end.to_str()) {
        Some("gz") => Box::new(MultiGzDecoder::new(file)),
        Some("zst") => Box::new(zstd::Decoder::new(file)?),
        _ => {
            file.seek(io::SeekFrom::Start(skip))?;
            return Ok(Box::new(BufReader::with_capacity(64 << 10, file)));
        }
    };
    let mut text = BufReader::new(unpacked);
    io::copy(&mut text.by_ref().take(skip), &mut io::sink())?;
    Ok(Box::new(text))
}

fn start_of(input: &mut dyn BufRead) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    input.take(48 << 10).read_to_end(&mut start)?;
    ensure!(!start.iter().take(8).any(|&byte| byte == 0), "it is UTF-16 or binary, and a transcript is UTF-8");
    Ok(start)
}

impl Transcript {
    /// A database holds many.
    pub fn all_in(path: PathBuf) -> Result<Vec<Self>> {
        if path == *"-" {
            return Ok(vec![Self { path, size: 0, began: Time::now(), key: Key::default(), session: None }]);
        }
        let inspect = || {
            let (found, whole_path) = (std::fs::metadata(&path)?, std::path::absolute(&path)?);
            ensure!(found.is_file(), "it is not an ordinary file");
            let one = |name: &str, size, began, session| Self {
                path: path.clone(),
                size,
                began,
                key: Key::of([&*whole_path.to_string_lossy(), name]),
                session,
            };
            if path.extension().is_some_and(|end| end == "db") {
                let sessions = opencode::sessions(&path)?.into_iter();
                return Ok(sessions.map(|(id, size, began)| one(&id, size, began, Some(id.clone()))).collect());
            }
            let start = lossy(&start_of(&mut open(&path, 0)?)?).into_owned();
            let began = start.split("\"timestamp\"").skip(1).find_map(|after| after.split('"').nth(1)?.parse().ok());
            let first_line = head(start.lines().next().unwrap_or_default(), 1000);
            Ok(vec![one(first_line, found.len(), began.unwrap_or(Time::now()), None)])
        };
        inspect().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn is_piped(&self) -> bool {
        self.path == *"-"
    }

    /// Hands over each event after `from`, and each bad line as an error. Returns where a later run can start.
    pub fn read(&self, from: Position, mut receive: impl FnMut(Result<Event>)) -> Result<Position> {
        let mut input = match &self.session {
            Some(session) => Box::new(io::Cursor::new(opencode::lines(&self.path, session)?)),
            None => open(&self.path, 0)?,
        };
        let bytes = start_of(&mut input)?;
        let start = lossy(&bytes).into_owned();
        input = Box::new(io::Cursor::new(bytes).chain(input));
        // Claude Code's have no first line to know them by.
        let known = Client::installable().find_map(|client| (client.adapter().reader)(&self.path, &start));
        let mut reader = known.unwrap_or_else(|| Box::<claude::Transcript>::default());
        let is_document = self.path.extension().is_some_and(|end| end == "json") && start.contains("\"messages\"");
        let from = if is_document { Position::default() } else { from };
        let (mut at, mut safe) = (Position::default(), from);
        let (mut line, mut events, mut last) = (Vec::new(), Vec::new(), None::<Source>);
        loop {
            line.clear();
            let mut length =
                input.by_ref().take(MAX_LINE).read_until(if is_document { 0 } else { b'\n' }, &mut line)? as u64;
            let is_too_long = length == MAX_LINE;
            length += if is_too_long { input.skip_until(b'\n')? as u64 } else { 0 };
            if length == 0 {
                break;
            }
            at = Position { bytes: at.bytes + length, lines: at.lines + 1 };
            let result = if is_too_long {
                Err(anyhow!("it is over 64 MB"))
            } else {
                read_line(&mut *reader, &lossy(&line), &mut events)
            };
            // The first line is read again on resuming, for the session's id and folder.
            if at.bytes <= from.bytes {
                events.clear();
                (input, at) = (open(&self.path, from.bytes)?, from);
                continue;
            }
            if let Err(error) = result {
                receive(Err(error.context(format!("{}:{}", self.path.display(), at.lines))));
            }
            for event in events.drain(..) {
                let is_new_thread = last
                    .as_ref()
                    .is_none_or(|last| (&last.session, &last.agent) != (&event.source.session, &event.source.agent));
                let source = Source { call: None, ..event.source.clone() };
                if is_new_thread && from.bytes == 0 {
                    receive(Ok(Event { source: source.clone(), kind: EventKind::Start { compacted: false } }));
                }
                last = Some(source);
                receive(Ok(event));
            }
            safe = if reader.is_idle() && line.ends_with(b"\n") { at } else { safe };
        }
        last.into_iter().for_each(|source| receive(Ok(Event { source, kind: EventKind::Stop })));
        Ok(safe)
    }
}

fn read_line(reader: &mut dyn Reader, line: &str, events: &mut Vec<Event>) -> Result<()> {
    let line = without_bom(line).trim();
    if line.is_empty()
        || line.starts_with('{') && !reader.wants(line) && serde_json::from_str::<IgnoredAny>(line).is_ok()
    {
        return Ok(());
    }
    match json::parse_json(line) {
        Ok(row) if row.is_object() => reader.read(row, events),
        Ok(_) => bail!("not a JSON object"),
        Err(error) if error.is_eof() => bail!("the JSON is cut short"),
        Err(error) => bail!("not valid JSON, at column {}", error.column()),
    }
}
