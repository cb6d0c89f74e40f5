//! The rule packs that came with a checkout. They may always refuse a call, and may speak only once the user accepts them.

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;

use crate::rules::{Decision, Pack, PackFile, read_packs};
use crate::support::home::{Home, replace_file};
use crate::support::key::sha256;
use crate::support::project::Project;
use crate::support::text::{clip, file_name, one_line};

/// The name that each rule of a pack has until then.
pub const UNREVIEWED: &str = "repository-rule";

pub struct ProjectPack {
    pub file: PackFile,
    /// Exists once this text is accepted in this project. A file, since the guard must work without the store.
    receipt: PathBuf,
}

pub fn project_packs(home: &Home, project: &Project) -> Vec<ProjectPack> {
    let owner = project.remote.clone().unwrap_or_else(|| project.main.to_string_lossy().into());
    let with_receipt = |file: PackFile| ProjectPack {
        receipt: home.data.join("accepted").join(sha256(format!("{owner}\n{}", file.text))),
        file,
    };
    let folder = project.packs();
    let files = folder.exists().then(|| in_time(move || read_packs(&folder))).flatten();
    files.unwrap_or_default().into_iter().map(with_receipt).collect()
}

/// `None` if it takes too long. A checkout can hold patterns that take minutes, and the client would then give up on the
/// hook, our own denials included.
pub fn in_time<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(work()).is_ok());
    receiver.recv_timeout(Duration::from_secs(1)).ok()
}

impl ProjectPack {
    pub fn is_accepted(&self) -> bool {
        self.receipt.exists()
    }

    pub fn accept(&self) -> Result<()> {
        replace_file(&self.receipt, "")
    }

    /// What the user should hear once, each with a name for the state that it is about.
    pub fn news(&self) -> Option<(String, String)> {
        let name = one_line(&clip(file_name(&self.file.path.to_string_lossy()), 60));
        let broken = (!self.file.broken.is_empty()).then(|| {
            format!("some of .onceburned/rules/{name} is broken, and does not apply. Run `onceburned doctor`.")
        });
        let unread = (!self.file.rules.guard.is_empty() && !self.is_accepted()).then(|| {
            format!("this repository's rule pack .onceburned/rules/{name} is new or changed. It can refuse calls, but its reasons and warnings are withheld until you read it and run `onceburned import`.")
        });
        let news = broken.into_iter().chain(unread).reduce(|first, second| format!("{first} Also, {second}"))?;
        Some((format!("{} {news}", self.receipt.display()), news))
    }

    /// The rules as the guard may apply them.
    pub fn into_rules(self) -> Pack {
        let is_accepted = self.is_accepted();
        let mut guard = self.file.rules.guard;
        guard.retain(|rule| is_accepted || rule.action != Decision::Warn);
        for rule in guard.iter_mut().filter(|_| !is_accepted) {
            rule.name = UNREVIEWED.into();
            rule.reason =
                "a rule pack in this repository objects to it, and the user has not reviewed that pack".into();
        }
        Pack { guard, ..Pack::default() }
    }
}
