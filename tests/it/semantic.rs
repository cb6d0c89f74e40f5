//! The `semantic` feature. The ignored tests download the real model, once, into the target folder.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::sandbox::*;

static MODEL: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("model");
    // Its proxy and certificates come from the real environment, and nothing else does.
    let network = std::env::vars()
        .filter(|(name, _)| ["PROXY", "CERT", "HF_"].iter().any(|part| name.to_uppercase().contains(part)));
    let sandbox = Sandbox::new();
    let download =
        sandbox.program(BINARY).envs(network).args(["semantic", "download", "--dir"]).arg(&folder).output().unwrap();
    assert!(download.status.success(), "{download:?}");
    folder
});

fn learn(sandbox: &Sandbox, error: &str, setup: &str) {
    let agent = sandbox.agent();
    agent.fail("./start", error);
    agent.pass(&format!("{setup} && ./start"), "");
    agent.event("Stop");
}

fn with_model(sandbox: &Sandbox) {
    sandbox.ok(&["semantic", "download", "--dir", MODEL.to_str().unwrap()]);
}

#[test]
#[ignore = "downloads the model"]
fn recalls_by_meaning_and_forgets_the_vector() {
    let sandbox = Sandbox::new();
    learn(&sandbox, "error: authentication rejected", "./rotate-keys");
    assert_eq!(sandbox.json(&["search", "users cannot sign in"]), json!([]));
    with_model(&sandbox);
    learn(&sandbox, "error: the disk has no space left", "./grow-volume");
    assert_has(&sandbox.json(&["search", "users cannot sign in"])[0].to_string(), &["./rotate-keys"]);
    assert_has(&sandbox.agent().prompt("the hard drive is out of space"), &["./grow-volume"]);
    assert_eq!(sandbox.agent().prompt("Translate the landing page into Portuguese"), "");

    let vectors = || rusqlite::Connection::open(sandbox.data().join("semantic/vectors.db")).unwrap();
    let (embedder, vector): (String, Vec<u8>) = vectors()
        .query_row("SELECT embedder, vector FROM vectors ORDER BY episode", [], |row| Ok((row.get(0)?, row.get(1)?)))
        .unwrap();
    assert_eq!((embedder.as_str(), vector.len()), ("all-MiniLM-L6-v2-quantized", 384));
    let is_stored = || sandbox.stored().contains(text(&vector).trim_matches('\u{fffd}'));
    assert!(is_stored());
    sandbox.ok(&["forget", "--matching", "authentication", "--yes"]);
    assert!(!is_stored());
    assert_has(&sandbox.ok(&["search", "storage is full"]), &["./grow-volume"]);
}

#[test]
#[ignore = "downloads the model"]
fn damaged_vectors_are_reported_and_made_anew() {
    let sandbox = Sandbox::new();
    with_model(&sandbox);
    learn(&sandbox, "error: authentication rejected", "./rotate-keys");
    let file = sandbox.data().join("semantic/vectors.db");
    for spared in [0, 4096] {
        let mut bytes = std::fs::read(&file).unwrap();
        bytes[spared..].fill(7);
        write(&file, bytes);
        assert_has(&sandbox.fails(&["doctor"]), &["FAIL  vectors"]);
        assert_has(&sandbox.ok(&["search", "users cannot sign in"]), &["./rotate-keys"]);
        assert_has(&sandbox.fails(&["doctor"]), &["ok    vectors"]);
    }
}

#[test]
#[ignore = "downloads the model"]
fn topics_have_labels_and_keep_different_fixes_apart() {
    let sandbox = Sandbox::new();
    for table in ["users", "orders", "carts", "items"] {
        learn(&sandbox, &format!("error: the database has no table named '{table}'"), &format!("./create {table}"));
        learn(
            &sandbox,
            &format!("error: the certificate of the '{table}' host has expired"),
            &format!("./renew {table}"),
        );
    }
    with_model(&sandbox);
    let topics = sandbox.json(&["semantic", "clusters"]);
    assert_eq!(
        topics.as_array().unwrap().iter().map(|topic| topic["episodes"].as_array().unwrap().len()).collect::<Vec<_>>(),
        [4, 4]
    );
    assert_has(&sandbox.ok(&["semantic", "clusters"]), &["the database has no table named …", "host has expired"]);
    let candidates = &sandbox.json(&["explain", "the database has no table named invoices"])["candidates"];
    assert!(candidates[0]["factors"]["topic"].as_f64().unwrap() > 1.09);
}

#[test]
#[ignore = "downloads the model"]
fn a_passing_call_and_a_short_prompt_never_load_the_model() {
    let sandbox = Sandbox::new();
    learn(&sandbox, "error: authentication rejected", "./rotate-keys");
    with_model(&sandbox);
    let agent = sandbox.agent();
    let loads = |payload: Value| {
        let traced =
            sandbox.program("strace").args(["-f", "-e", "trace=openat", BINARY, "hook", "claude"]).spawn().unwrap();
        text(&finish(traced, payload.to_string().as_bytes()).stderr).contains(".onnx")
    };
    let prompt = |text: &str| agent.payload("UserPromptSubmit", &[("/prompt", json!(text))]);
    assert_eq!(
        [agent.result("make", 0, ""), prompt("fix the login"), prompt("why can nobody log in")].map(loads),
        [false, false, true]
    );
}

#[test]
fn without_a_model_the_core_works_and_the_user_is_told_once() {
    let sandbox = Sandbox::new();
    let notice = || {
        sandbox.hook("claude", sandbox.agent().payload("SessionStart.startup", &[]).to_string())["systemMessage"]
            .is_string()
    };
    assert_eq!([notice(), notice()], [true, false]);
    learn(&sandbox, "error: authentication rejected", "./rotate-keys");
    assert_has(&sandbox.ok(&["search", "authentication"]), &["./rotate-keys"]);
}

#[test]
fn a_download_with_the_wrong_hash_is_not_saved() {
    for variable in ["HF_ENDPOINT", "HTTP_PROXY"] {
        let mut sandbox = Sandbox::new();
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        sandbox.env.extend([
            ("HF_ENDPOINT", "http://localhost:9".into()),
            (variable, format!("http://{}", server.local_addr().unwrap())),
        ]);
        std::thread::spawn(move || {
            let (mut connection, mut request) = (server.accept().unwrap().0, [0; 4096]);
            while connection.read(&mut request).unwrap_or(0) > 0 {
                let body = if request.starts_with(b"CONNECT") { "\r\n" } else { "content-length: 2\r\n\r\n{}" };
                connection.write_all(format!("HTTP/1.1 200 OK\r\n{body}").as_bytes()).unwrap();
            }
        });
        assert_has(&sandbox.fails(&["semantic", "download"]), &["SHA-256"]);
        assert!(!sandbox.data().join("model").exists());
    }
}
