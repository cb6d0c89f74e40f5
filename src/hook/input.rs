//! Standard input, within a limit of size and of patience.

use std::io::{self, Read};

use anyhow::{Result, ensure};

use crate::text::lossy;

pub const MAX_PAYLOAD: usize = 32 << 20;

#[derive(Default)]
pub struct Input {
    buffer: Vec<u8>,
    ended: bool,
}

impl Input {
    /// The next line, or else all there is. A client that never closes the pipe is not waited for.
    pub fn next(&mut self, by_line: bool) -> Result<Option<String>> {
        let (mut searched, mut line_start, mut is_indented) = (0, 0, false);
        let length = loop {
            if let Some(at) = memchr::memchr(b'\n', &self.buffer[searched..]).filter(|_| by_line) {
                let line = self.buffer[line_start..searched + at].trim_ascii_end();
                searched += at + 1;
                line_start = searched;
                // An indented object runs from a `{` alone on its line to a `}` alone on its own.
                is_indented |= line == b"{";
                if if is_indented { line == b"}" } else { !line.is_empty() } {
                    break searched;
                }
                continue;
            }
            searched = self.buffer.len();
            if self.ended {
                break searched;
            }
            self.ended = !(by_line || is_readable());
            ensure!(!self.ended || searched > 0, "no payload arrived within 200 ms");
            self.ended = self.ended || !self.fill()?;
        };
        let bytes: Vec<u8> = self.buffer.drain(..length).collect();
        Ok((!bytes.trim_ascii().is_empty()).then(|| lossy(&bytes).into()))
    }

    /// False at the end of the input.
    fn fill(&mut self) -> Result<bool> {
        let start = self.buffer.len();
        self.buffer.resize(start + start.clamp(8 << 10, 256 << 10), 0);
        let count = io::stdin().read(&mut self.buffer[start..]).unwrap_or(0);
        self.buffer.truncate(start + count);
        let fits = self.buffer.len() <= MAX_PAYLOAD;
        if !fits {
            (self.buffer, self.ended) = (Vec::new(), true);
        }
        ensure!(fits, "a payload of over 32 MB was refused");
        Ok(count > 0)
    }
}

#[cfg(unix)]
fn is_readable() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&Timespec { tv_sec: 0, tv_nsec: 200_000_000 })) != Ok(0)
}

/// A pipe cannot be polled here; the client's own timeout ends the wait.
#[cfg(not(unix))]
fn is_readable() -> bool {
    true
}
