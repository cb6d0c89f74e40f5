//! Rule packs: files of rules that the user wrote, or that came with a checkout.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, ensure};

use super::schema::{GuardRule, Pack, Tool};
use crate::support::home::files_in;
use crate::support::settings::parse_toml;

const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, Default)]
pub struct PackFile {
    pub path: PathBuf,
    pub text: String,
    pub rules: Pack,
    /// One for each rule that is left out.
    pub broken: Vec<Error>,
    /// A rule that is left out may have named secrets.
    pub lacks_secret_rules: bool,
}

pub fn read_packs(folder: &Path) -> Vec<PackFile> {
    files_in(folder, "toml").into_iter().map(PackFile::read).collect()
}

impl PackFile {
    fn read(path: PathBuf) -> Self {
        let mut pack = Self { path, ..Self::default() };
        match text_of(&pack.path) {
            Ok(text) => pack.text = text,
            Err(error) => {
                pack.broken.push(anyhow!("{}: {error}", pack.path.display()));
                pack.lacks_secret_rules = true;
            }
        }
        match parse_toml(&pack.text, &pack.path) {
            Ok(rules) => pack.rules = rules,
            Err(_) => pack.read_rule_by_rule(),
        }
        let idle = pack.rules.guard.extract_if(.., |rule| rule.matches_nothing());
        pack.broken.extend(idle.map(|rule| {
            anyhow!("{}: the rule `{}` needs commands, files, wipes or a regex", pack.path.display(), rule.name)
        }));
        pack
    }

    /// So that a slip in one rule costs only that rule.
    fn read_rule_by_rule(&mut self) {
        let lines: Vec<&str> = self.text.lines().collect();
        let is_header = |line: &str| {
            let name = line.trim_start().strip_prefix('[').unwrap_or_default().trim_start_matches(['[', ' ']);
            name.starts_with(char::is_alphabetic)
                || line.ends_with("]]") && !line.contains('=')
                || ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|mark| line.starts_with(mark))
        };
        let mut skipped = 0;
        // A second name starts a rule that has lost its header.
        let mut has_name = false;
        let goes_on = |_: &&str, next: &&str| {
            let is_name = next.starts_with("name");
            let starts = is_header(next) || is_name && has_name;
            has_name = is_name || has_name && !starts;
            !starts
        };
        for table in lines.chunk_by(goes_on).take(1000) {
            // The empty lines keep the number that an error names.
            match parse_toml::<Pack>(&("\n".repeat(skipped) + &table.join("\n")), &self.path) {
                Ok(rules) => self.rules.append(rules),
                Err(error) => {
                    let is_other =
                        ["guard", "failure", "cause", "intent", "edit"].iter().any(|kind| table[0].contains(kind));
                    self.lacks_secret_rules |= table.iter().any(|line| line.contains("secret]"))
                        || !is_other
                            && table.iter().any(|line| line.starts_with("regex"))
                            && !table.iter().any(|line| line.starts_with("reason"));
                    self.broken.push(error);
                }
            }
            skipped += table.len();
        }
    }
}

fn text_of(file: &Path) -> Result<String> {
    // A cloned repository could hold a link to a pipe or a device here.
    let is_ordinary = fs::metadata(file).is_ok_and(|found| found.is_file() && found.len() <= MAX_BYTES);
    ensure!(is_ordinary, "a rule pack is an ordinary file of at most 1 MB");
    let text = String::from_utf8_lossy(&fs::read(file)?).into_owned();
    ensure!(!text.contains('\0'), "it is UTF-16 or binary; save it as UTF-8");
    Ok(text)
}

impl GuardRule {
    fn matches_nothing(&self) -> bool {
        self.commands.iter().all(|phrase| phrase.trim().is_empty())
            && self.files.is_empty()
            && self.wipes.is_empty()
            && self.regex.is_none()
            && self.tool != Some(Tool::Edit)
    }
}

impl Pack {
    pub fn append(&mut self, other: Self) {
        self.failure.extend(other.failure);
        self.cause.extend(other.cause);
        self.intent.extend(other.intent);
        self.edit.extend(other.edit);
        self.secret.extend(other.secret);
        self.guard.extend(other.guard);
    }
}
