//! all-MiniLM-L6-v2, and the one download that onceburned ever makes.

use std::io::Read;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rten::{ModelOptions, ShapeInferenceMode};
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;
use serde_json::Value;
use tokenizers::EncodeOptions;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pipeline::Normalize;
use ureq::tls::{RootCerts, TlsConfig};

use crate::support::home::replace_file;
use crate::support::key::sha256;
use crate::support::terms::{Embedder, normalised};
use crate::support::text::file_name;

/// Stored with each vector: those of different embedders cannot be compared.
pub const NAME: &str = "all-MiniLM-L6-v2-quantized";
const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
/// The path in the repository, the size and the SHA-256.
const FILES: [(&str, u64, &str); 2] = [
    ("tokenizer.json", 711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    ("onnx/model_quantized.onnx", 22_972_370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"),
];

pub struct MiniLm {
    model: rten::Model,
    tokenizer: Tokenizer,
}

/// Hugging Face's tokenizer takes three times as long as the model to load its whole vocabulary, so it is built for
/// each text, from the pieces that occur in it.
struct Tokenizer {
    /// `tokenizer.json` without its vocabulary.
    settings: Value,
    vocabulary: serde_json::Map<String, Value>,
}

impl Tokenizer {
    fn load(file: &Path) -> Result<Self> {
        let mut settings: Value = serde_json::from_slice(&fs::read(file)?)?;
        match settings.pointer_mut("/model/vocab").map(Value::take) {
            Some(Value::Object(vocabulary)) => Ok(Self { settings, vocabulary }),
            _ => bail!("its tokenizer has no vocabulary"),
        }
    }

    fn encode(&self, text: &str) -> tokenizers::Result<Vec<i32>> {
        let normal = BertNormalizer::default().normalize(text)?;
        // Only special tokens, such as `[CLS]`, have capitals.
        let is_needed = |piece: &str| {
            normal.contains(piece.trim_start_matches("##")) || piece.bytes().any(|b| b.is_ascii_uppercase())
        };
        let mut settings = self.settings.clone();
        settings["model"]["vocab"] = self
            .vocabulary
            .iter()
            .filter(|(piece, _)| is_needed(piece))
            .map(|(piece, id)| (piece, id.clone()))
            .collect();
        let tokenizer = tokenizers::from_str(&settings.to_string())?;
        let encodings = tokenizer.encode(text, &EncodeOptions::default().without_padding()).wait()?;
        Ok(encodings[0].ids().iter().map(|&id| id as i32).collect())
    }
}

pub fn is_present(folder: &Path) -> bool {
    FILES.iter().all(|(path, ..)| folder.join(file_name(path)).is_file())
}

fn is_intact(folder: &Path, (path, _, hash): &(&str, u64, &str)) -> bool {
    fs::read(folder.join(file_name(path))).is_ok_and(|bytes| sha256(bytes) == *hash)
}

pub fn check(folder: &Path) -> Result<()> {
    ensure!(FILES.iter().all(|file| is_intact(folder, file)), "the model in {} is damaged", folder.display());
    Ok(())
}

/// Fetches only what is missing or damaged. Proxies come from the usual variables.
pub fn download(folder: &Path) -> Result<()> {
    let endpoint =
        env::var("HF_ENDPOINT").ok().filter(|url| !url.is_empty()).unwrap_or("https://huggingface.co".into());
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let agent = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(std::time::Duration::from_secs(1800)))
        .build()
        .new_agent();
    for (path, size, hash) in FILES.iter().filter(|file| !is_intact(folder, file)) {
        let url = format!("{}/{REPOSITORY}/resolve/{REVISION}/{path}", endpoint.trim_end_matches('/'));
        let progress =
            ProgressBar::new(*size).with_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}")?);
        let mut bytes = Vec::new();
        let mut fetch = || {
            anyhow::Ok(
                progress
                    .wrap_read(agent.get(&url).call()?.into_body().into_reader())
                    .take(size + 1)
                    .read_to_end(&mut bytes)?,
            )
        };
        fetch().with_context(|| {
            format!("cannot download {url}; HF_ENDPOINT names a mirror, and --dir a folder that has the files")
        })?;
        progress.finish_and_clear();
        ensure!(sha256(&bytes) == *hash, "{url} does not have the expected SHA-256, and was not saved");
        replace_file(&folder.join(file_name(path)), bytes)?;
    }
    Ok(())
}

impl MiniLm {
    pub fn load(folder: &Path) -> Result<Self> {
        let [tokenizer, model] = FILES.map(|(path, ..)| folder.join(file_name(path)));
        // A process embeds one short text, which is quicker than optimising the graph would be.
        let (model, tokenizer) = std::thread::scope(|scope| {
            let tokenizer = scope.spawn(|| Tokenizer::load(&tokenizer));
            let model = ModelOptions::with_all_ops()
                .enable_optimization(false)
                .shape_inference(ShapeInferenceMode::Off)
                .load_file(model);
            (model, tokenizer.join().unwrap_or_else(|_| Err(anyhow!("its tokenizer is damaged"))))
        });
        let load = || anyhow::Ok(Self { model: model?, tokenizer: tokenizer? });
        load().with_context(|| {
            format!("cannot load the model in {}; `onceburned semantic download` mends it", folder.display())
        })
    }
}

impl Embedder for MiniLm {
    /// The mean over the tokens, as sentence-transformers takes it.
    fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let ids = self.tokenizer.encode(text).map_err(|error| anyhow!(error))?;
        let shape = [1, ids.len()];
        let inputs = [
            ("input_ids", NdTensor::from_data(shape, ids)),
            ("attention_mask", NdTensor::full(shape, 1)),
            ("token_type_ids", NdTensor::zeros(shape)),
        ];
        let inputs = inputs
            .into_iter()
            .map(|(name, tensor)| Ok((self.model.node_id(name)?, tensor.into())))
            .collect::<Result<_>>()?;
        let [states] = self.model.run_n(inputs, [self.model.node_id("last_hidden_state")?], None)?;
        let states = NdTensor::<f32, 3>::try_from(states)?;
        Ok(normalised((0..states.size(2)).map(|at| states.slice((0, .., at)).iter().sum()).collect()))
    }
}
