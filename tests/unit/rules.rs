//! Each rule in `rules/` does what its examples say.

use std::path::Path;

use crate::guard::Guard;
use crate::model::{Action, Change, FileEdit};
use crate::observe::likely::holds;
use crate::privacy::{holds_certain_secret, redact};
use crate::rules::{self, Pack};
use crate::shell::stages;
use crate::support::settings;
use crate::tests::BUILT_IN;

fn pack(name: &str) -> Pack {
    toml::from_str(
        &std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("rules/{name}.toml"))).unwrap(),
    )
    .unwrap()
}

/// `decides` names the rule that wins for a text.
macro_rules! check {
    ($rules:expr, $decides:expr) => {{
        let mut wrong = Vec::new();
        for rule in $rules {
            assert!(!rule.examples.is_empty(), "{} has no examples", rule.name);
            for (text, should) in rule
                .examples
                .iter()
                .map(|text| (text, true))
                .chain(rule.counterexamples.iter().map(|text| (text, false)))
            {
                let winner: Option<String> = $decides(text.as_str());
                if (winner.as_ref() == Some(&rule.name)) != should {
                    wrong.push(format!("{}: {text:?} went to {winner:?}", rule.name));
                }
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
    }};
}

#[test]
fn failures() {
    check!(pack("failures").failure, |line: &str| {
        let has_needle =
            |rule: &&rules::Failure| rule.needles.iter().any(|needle| holds(&line.to_ascii_lowercase(), needle));
        BUILT_IN.failures().filter(has_needle).find(|rule| rule.captures(line).is_some()).map(|rule| rule.name.clone())
    });
}

#[test]
fn causes() {
    check!(pack("causes").cause, |text: &str| BUILT_IN
        .causes()
        .find(|rule| rule.phrases.iter().any(|phrase| text.to_lowercase().contains(phrase)))
        .map(|rule| rule.name.clone()));
}

#[test]
fn intents() {
    check!(pack("intents").intent, |line: &str| stages(line, &BUILT_IN).pop().map(|stage| stage.job.intent));
}

#[test]
fn edits() {
    check!(pack("edits").edit, |file: &str| Some(Change::of(&FileEdit::default(), file.into(), &BUILT_IN).intent));
    for (old, new, symbol) in [
        ("pub fn total<T>(a: T) {", "pub fn total<T>(a: T, b: T) {", Some("total")),
        ("def total(self):", "def total(self, tax):", Some("total")),
        ("func (c *Cart) Total() int {", "func (c *Cart) Total(tax int) int {", Some("Total")),
        ("public int total(int a) {", "public int total(long a) {", Some("total")),
        ("let x = total(a);", "let x = total(b);", None),
    ] {
        assert_eq!(
            Change::of(
                &FileEdit { old: Some(old.into()), new: new.into(), ..FileEdit::default() },
                "a".into(),
                &BUILT_IN
            )
            .symbol
            .as_deref(),
            symbol
        );
    }
}

#[test]
fn guard() {
    let settings = settings::Guard { enabled: true, ..Default::default() };
    let root = Path::new("/home/dev/code/shop");
    let guard =
        Guard { settings: &settings, rules: &BUILT_IN, packs: &[], root, cwd: root, user_home: Path::new("/home/dev") };
    check!(pack("guard").guard, |line: &str| guard
        .judge(&Action::Shell(line.into()), &stages(line, &BUILT_IN))
        .map(|ruling| ruling.rule));
}

#[test]
fn secrets() {
    let mut random = fastrand::Rng::with_seed(1);
    for rule in pack("secrets").secret {
        for example in &rule.examples {
            let mut values = Vec::new();
            let text = regex_lite::Regex::new(r"\{(\d+)([UH]?)\}").unwrap().replace_all(
                example,
                |hole: &regex_lite::Captures| {
                    let value: String = (0..hole[1].parse().unwrap())
                        .map(|_| if &hole[2] == "H" { random.digit(16) } else { random.alphanumeric() })
                        .collect();
                    values.push(if &hole[2] == "U" { value.to_uppercase() } else { value });
                    values.last().unwrap().clone()
                },
            );
            assert!(rule.regex.regex().is_match(&text), "{}: {text}", rule.name);
            assert!(
                !values.is_empty() && values.iter().all(|value| !redact(&text, &BUILT_IN).contains(value)),
                "{}: {}",
                rule.name,
                redact(&text, &BUILT_IN)
            );
            assert_eq!(holds_certain_secret(&text, &BUILT_IN), rule.certain, "{text}");
        }
        rule.counterexamples.iter().for_each(|text| assert_eq!(redact(text, &BUILT_IN), *text));
    }
}

#[test]
fn every_intent_that_the_code_names_is_in_the_rules() {
    let names = || BUILT_IN.intents().map(|rule| &rule.name).chain(BUILT_IN.edit_intents().map(|rule| &rule.name));
    for intent in rules::Intent::ALL {
        assert!(names().any(|name| name == intent), "{intent:?}");
    }
    for kind in crate::learn::facts::CHECKS {
        assert!(names().any(|name| *name == format!("{kind}:run")), "{kind}");
    }
}
