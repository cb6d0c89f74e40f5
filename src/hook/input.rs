//! Standard input, within a limit of size and of patience.

use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::de::IgnoredAny;

use crate::support::text::lossy;

pub const MAX_PAYLOAD: usize = 32 << 20;
/// A client on a busy machine may be this slow to write.
const PATIENCE: Duration = Duration::from_secs(2);
/// After this much silence, it is worth asking whether the payload is whole.
const PAUSE: Duration = Duration::from_millis(5);

#[derive(Default)]
pub struct Input {
    buffer: Vec<u8>,
    ended: bool,
}

impl Input {
    /// The next line, or else all there is. A client that never closes the pipe is not waited for.
    pub fn next(&mut self, by_line: bool) -> Result<Option<String>> {
        let length = if by_line { self.read_line()? } else { self.read_payload()? };
        let bytes: Vec<u8> = self.buffer.drain(..length).collect();
        Ok((!bytes.trim_ascii().is_empty()).then(|| lossy(&bytes).into()))
    }

    fn read_payload(&mut self) -> Result<usize> {
        while !self.ended {
            let is_whole = || self.buffer.trim_ascii_end().ends_with(b"}") && is_json(&self.buffer);
            if is_readable(PAUSE) || !is_whole() && is_readable(PATIENCE) {
                self.fill();
            } else {
                self.ended = true;
                ensure!(!self.buffer.is_empty(), "no payload arrived within 2 s");
            }
            if self.buffer.len() > MAX_PAYLOAD {
                *self = Self { ended: true, ..Self::default() };
                bail!("a payload of over 32 MB was refused");
            }
        }
        Ok(self.buffer.len())
    }

    fn read_line(&mut self) -> Result<usize> {
        let (mut searched, mut line_start, mut is_indented, mut is_too_long) = (0, 0, false, false);
        let length = loop {
            if let Some(at) = memchr::memchr(b'\n', &self.buffer[searched..]) {
                let line = self.buffer[line_start..searched + at].trim_ascii_end();
                // An indented object that was cut off ends where the next event starts.
                if is_indented && line.starts_with(b"{") {
                    break line_start;
                }
                searched += at + 1;
                line_start = searched;
                // An indented object runs from a `{` alone on its line to a `}` alone on its own.
                is_indented |= line == b"{" && !is_too_long;
                if if is_indented {
                    line == b"}" || line.ends_with(b"}") && searched < 1 << 16 && is_json(&self.buffer[..searched])
                } else {
                    !line.is_empty() || is_too_long
                } {
                    break searched;
                }
                continue;
            }
            if self.buffer.len() > MAX_PAYLOAD {
                // The rest is read only to find where the next event starts.
                (self.buffer, line_start, is_too_long) = (Vec::new(), 0, true);
            }
            searched = self.buffer.len();
            if self.ended {
                break searched;
            }
            self.fill();
        };
        if is_too_long || length > MAX_PAYLOAD {
            self.buffer.drain(..length);
            bail!("a payload of over 32 MB was refused");
        }
        Ok(length)
    }

    fn fill(&mut self) {
        let start = self.buffer.len();
        self.buffer.resize(start + start.clamp(8 << 10, 256 << 10), 0);
        let read = io::stdin().read(&mut self.buffer[start..]);
        self.buffer.truncate(start + read.as_ref().map_or(0, |count| *count));
        self.ended = read.map_or_else(|error| error.kind() != io::ErrorKind::Interrupted, |count| count == 0);
    }
}

fn is_json(bytes: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(bytes).is_ok()
}

#[cfg(unix)]
fn is_readable(within: Duration) -> bool {
    use rustix::event::{PollFd, PollFlags, poll};
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], within.try_into().ok().as_ref()) != Ok(0)
}

/// A pipe cannot be polled here; the client's own timeout ends the wait for a payload that is not whole.
#[cfg(not(unix))]
fn is_readable(within: Duration) -> bool {
    within == PATIENCE
}
