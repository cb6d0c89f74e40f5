//! What holds for any input. The seed is fixed, so that a failure can be repeated.

use std::path::Path;

use crate::client::Client;
use crate::guard::destroys;
use crate::model::{Action, End, Episode, EpisodeKind, FileEdit, Fingerprint, Fix, Outcome, ProjectId, Step};
use crate::privacy::paths::paths_in;
use crate::privacy::{Scrubber, record, redact};
use crate::report::share::{ExportItem, ExportLine};
use crate::support::clock::Time;
use crate::support::key::Key;
use crate::support::project::Project;
use crate::support::text::{clip, head, one_line, tail};
use crate::tests::BUILT_IN;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// Heavy in the characters that our parsers care about, and in characters of several bytes.
const TRICKY: &str =
    "([ \n'\"`$(){}<>|&;\\\\:=/#*.-]|é|語|🦀|\r|\x1b|error|EOF|<<|sed -i s|a\\.go:1:|cd |[a-z0-9]){0,60}";

fn with_scrubber<T>(work: impl FnOnce(&Scrubber) -> T) -> T {
    let project = Project { root: "/code/shop".into(), ..Project::default() };
    work(&Scrubber::new(&project, &project.root, Path::new("/home/dev"), true, &BUILT_IN))
}

fn settings() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<i32>().prop_map(Value::from),
        ".{0,8}".prop_map(Value::from),
        Just(json!([])),
        Just(json!({}))
    ];
    let group = Just(json!([{"hooks": [{"type": "command", "command": "theirs"}]}]));
    let hooks = prop::collection::btree_map("Stop|PreToolUse|Other", prop_oneof![group, Just(json!([]))], 0..3);
    (prop::collection::btree_map("[a-g]{1,4}", leaf, 0..4), prop::option::of(hooks)).prop_map(|(mut all, hooks)| {
        all.extend(hooks.map(|hooks| ("hooks".to_owned(), json!(hooks))));
        json!(all)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_secret_is_removed_wherever_it_stands(before in TRICKY, after in TRICKY, secret in "Z[A-Za-z0-9]{30}", form in 0..4_usize) {
        let marked = [format!("ghp_{secret}"), format!("PGPASSWORD={secret}"), format!("x --token {secret}"), format!("db://a:{secret}@h")];
        let text = format!("{before} {} {after}", marked[form]);
        prop_assert!(!redact(&text, &BUILT_IN).contains(&secret));
        let outcome = Outcome::new(format!("error: {text}"), End::Exit(1));
        let step = with_scrubber(|scrubber| Step::of(&Action::Shell(text.clone()), &outcome, scrubber));
        prop_assert!(!json!([&step.text, &step.jobs, &step.diagnostics]).to_string().contains(&secret[..12]));
    }

    #[test]
    fn any_text_around_a_label_is_redacted_and_judged_without_a_panic(pieces in prop::collection::vec((TRICKY, 0..16_usize), 1..6)) {
        let words = ["password", "--token ", "name: API_KEY\n", "密码", "Пароль", "value", "\"", "file:///", "~/", "${", "rm -r ", "cmd /c ", "find ~ ", "for a in ", " = ", "“"];
        let text: String = pieces.iter().map(|(piece, word)| format!("{}{}", head(piece, 12), words[*word])).collect();
        let mut record = json!({"text": text, "words": text.split(' ').collect::<Vec<_>>(), "file": "a.rs", "lines": text.lines().collect::<Vec<_>>()});
        record::redact(&mut record, &BUILT_IN);
        prop_assert!(paths_in(&text).into_iter().all(|path| text.get(path).is_some()));
        destroys(&Fix { proof: text, ..Fix::default() }, &BUILT_IN);
    }

    #[test]
    fn a_fingerprint_ignores_positions_ids_and_folders(folder in "(/[a-z]{1,8}){1,4}", line in 1..9999_u32, id in "[0-9][0-9a-f]{11}") {
        let print = Fingerprint::of(&format!("cannot open {folder}/data.db at line {line} in run {id}"));
        let plain = Fingerprint::of("cannot open a/data.db at line 1 in run 0123456789ab");
        prop_assert_eq!((print.words, print.names, print.numbers), (plain.words, plain.names, plain.numbers));
    }

    #[test]
    fn text_is_never_cut_inside_a_character(text in ".{0,40}", limit in 1..50_usize) {
        let cut = clip(&text, limit);
        prop_assert!(cut.chars().count() <= limit && (cut == text || text.starts_with(cut.trim_end_matches('…'))));
        prop_assert!(head(&text, limit).len() <= limit && tail(&text, limit).len() <= limit);
        prop_assert!(!one_line(&text).contains(char::is_control));
    }

    #[test]
    fn any_command_and_output_give_a_bounded_step(command in TRICKY, output in TRICKY, exit in 0..3) {
        let outcome = Outcome::new(output.repeat(3), End::Exit(exit));
        let step = with_scrubber(|scrubber| Step::of(&Action::Shell(command), &outcome, scrubber));
        prop_assert!(step.text.chars().count() <= 240 && step.diagnostics.iter().all(|cause| !cause.text.contains(char::is_control)));
    }

    #[test]
    fn settings_come_back_byte_for_byte(settings in settings(), pretty: bool, crlf: bool) {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("settings.json");
        let text = if pretty { format!("{settings:#}\n") } else { settings.to_string() }.replace('\n', if crlf { "\r\n" } else { "\n" });
        std::fs::write(&file, &text).unwrap();
        let plan = Client::Claude.plan_install(&file, Path::new("/bin/onceburned")).unwrap();
        prop_assert!(serde_json::from_str::<Value>(plan.after.as_ref().unwrap()).is_ok());
        std::fs::write(&file, plan.after.as_ref().unwrap()).unwrap();
        prop_assert_eq!(Client::Claude.plan_uninstall(&file, &plan.worth_keeping()).unwrap().after, Some(text));
    }

    #[test]
    fn what_was_stored_survives_export_and_import(title in TRICKY, command in TRICKY, output in TRICKY) {
        with_scrubber(|scrubber| {
            let outcome = Outcome::new(format!("error: {output}"), End::Exit(1));
            let step = Step::of(&Action::Shell(format!("make {command}")), &outcome, scrubber);
            let diagnostics = step.diagnostics.iter().take(5).map(|cause| serde_json::from_value(json!(cause)).unwrap()).collect();
            let episode = Episode { title: scrubber.line(&title, 120), job: step.failed_job().cloned(), diagnostics, ..Episode::new(ProjectId::UNKNOWN, EpisodeKind::Failure, Key::of([&title]), Time(1)) };
            prop_assume!(!episode.diagnostics.is_empty() && episode.job.as_ref().is_some_and(|job| !job.words.is_empty()));
            let line = json!(ExportLine::new(ExportItem::Episode(episode.clone().into()), Default::default())).to_string();
            let ExportItem::Episode(read) = ExportLine::parse(&line, scrubber, Time(2)).unwrap().item else { panic!("not an episode") };
            prop_assert_eq!(*read, episode);
            Ok(())
        })?;
    }
}

#[test]
fn wide_characters_slide_across_every_limit() {
    with_scrubber(|scrubber| {
        for length in [100, 160, 180, 240, 280, 400, 1000, 8 << 10, 48 << 10, 128 << 10, 192 << 10] {
            for offset in 0..4 {
                let text = format!("error: {}{}", "a".repeat(offset), "🦀".repeat(length / 4 + 100));
                let outcome = Outcome::new(text.clone(), End::Exit(1));
                assert!(Step::prompt(&text, scrubber).text.ends_with("🦀…"));
                assert!(
                    Step::of(&Action::Shell(format!("make '{text}'")), &outcome, scrubber).diagnostics[0]
                        .text
                        .contains('🦀')
                );
                let edit = FileEdit { path: text.clone(), old: None, new: text };
                Step::of(&Action::Edits(vec![edit]), &outcome, scrubber).changes[0].scrub(scrubber);
            }
        }
    });
}
