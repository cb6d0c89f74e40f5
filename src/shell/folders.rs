//! Follows a command line from folder to folder, without asking the file system.

use super::job::Job;
use super::parse::{Command, MAX_DEPTH};
use crate::support::text::head;

const MAX_PATH: usize = 1024;

/// `None` is the folder that the line began in.
#[derive(Default)]
pub struct Folders {
    pub current: Option<String>,
    previous: Option<String>,
    pushed: Vec<Option<String>>,
    /// Where each open subshell began.
    outside: Vec<Option<String>>,
    /// The subshells that ended with the last command.
    closed: usize,
}

impl Folders {
    pub fn at(current: Option<String>) -> Self {
        Self { current, ..Self::default() }
    }

    /// Leaves and enters the subshells between the last command and this one.
    pub fn reach(&mut self, command: &Command) {
        for _ in 0..std::mem::replace(&mut self.closed, command.closes) {
            if let Some(outside) = self.outside.pop() {
                self.current = outside;
            }
        }
        self.outside.extend(std::iter::repeat_n(self.current.clone(), command.opens.min(MAX_DEPTH)));
    }

    pub fn follow(&mut self, job: &Job) {
        let target = || job.operands().first().copied().unwrap_or("~");
        let next = match job.name() {
            "cd" if target() == "-" => self.previous.take(),
            "cd" => self.joined(target()),
            "pushd" | "Push-Location" => {
                self.pushed.push(self.current.clone());
                self.joined(target())
            }
            "popd" | "Pop-Location" => self.pushed.pop().flatten(),
            _ => return,
        };
        self.previous = std::mem::replace(&mut self.current, next);
    }

    fn joined(&self, target: &str) -> Option<String> {
        let target = head(target, MAX_PATH);
        let is_relative = !target.starts_with(['/', '~', '$']) && !target.contains(':');
        let Some(current) = self.current.as_deref().filter(|_| is_relative) else { return Some(target.into()) };
        let mut parts: Vec<&str> = current.trim_end_matches('/').split('/').collect();
        for part in target.split('/').filter(|part| !matches!(*part, "" | ".")) {
            let is_name = |last: &mut &str| !matches!(*last, "" | "." | ".." | "~") && !last.contains('$');
            if part != ".." || parts.pop_if(is_name).is_none() {
                parts.push(part);
            }
        }
        match parts[..] {
            [] => None,
            [""] => Some("/".into()),
            _ => Some(head(&parts.join("/"), MAX_PATH).into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::shell::stages;

    #[test]
    fn knows_where_the_last_command_runs() {
        for (line, folder) in [
            ("cd a && cd b && make", Some("a/b")),
            ("cd a; cd ../b; make", Some("b")),
            ("cd a && make && cd .. && make", None),
            ("cd .. && cd .. && make", Some("../..")),
            ("cd /tmp && cd .. && make", Some("/")),
            ("(cd .. && make); make", None),
            ("(cd a); (make)", None),
            ("cd a && (cd ~ && (ls)) && make", Some("a")),
            ("(cd a && (ls) && make)", Some("a")),
            ("pushd ..; make; popd; make", None),
            ("cd a; cd /; cd -; make", Some("a")),
        ] {
            assert_eq!(stages(line, &Default::default()).pop().unwrap().job.dir.as_deref(), folder, "{line}");
        }
    }
}
