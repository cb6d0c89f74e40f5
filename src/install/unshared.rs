//! Keeps this machine's paths out of a project's commits.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::support::home::{read_if_present, replace_file};
use crate::support::paths::{real, tidy};

/// What git prints, if it is there and succeeds.
fn git(root: &Path, arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").arg("-C").arg(root).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().into())
}

/// As git names it, which is without links.
fn inside(root: &Path, file: &Path) -> String {
    let present = file.ancestors().find(|part| part.exists()).unwrap_or(root);
    let file = tidy(&real(present).join(file.strip_prefix(present).unwrap_or(file)));
    file.strip_prefix(real(root)).unwrap_or(&file).to_string_lossy().replace('\\', "/")
}

/// Git tracks it, or a `!` in a `.gitignore` says that it should.
pub fn is_shared(root: &Path, file: &Path) -> bool {
    let file = inside(root, file);
    git(root, &["ls-files", "--error-unmatch", "--", &file]).is_some()
        || git(root, &["check-ignore", "--verbose", "--", &file]).is_some_and(|rule| rule.contains(":!"))
}

/// Lists `file` in the checkout's own `info/exclude`, or takes it off.
pub fn exclude(root: &Path, file: &Path, is_excluded: bool) -> Result<()> {
    let own = || root.join(".git").is_dir().then(|| ".git/info/exclude".into());
    let of_worktree = || git(root, &["rev-parse", "--git-path", "info/exclude"]).filter(|_| root.join(".git").exists());
    let Some(list) = own().or_else(of_worktree).map(|list: String| root.join(list)) else { return Ok(()) };
    // Worktrees share the list, so each has an entry of its own.
    let entry = format!("# onceburned, in {root:?}\n/{}\n", inside(root, file));
    let before = read_if_present(&list)?.unwrap_or_default();
    match (is_excluded, before.contains(&entry)) {
        (true, false) if before.is_empty() || before.ends_with('\n') => replace_file(&list, before + &entry),
        (true, false) => replace_file(&list, format!("{before}\n{entry}")),
        (false, true) => replace_file(&list, before.replace(&entry, "")),
        _ => Ok(()),
    }
}
