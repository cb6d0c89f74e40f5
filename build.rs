//! Embeds `rules/*.toml`, which every hook reads, and which would be slow to parse: plain lists become Rust, and packs
//! compact JSON without the examples.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::{Map, Value};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    if cfg!(all(target_os = "linux", target_env = "gnu")) && env::var("HOST") == env::var("TARGET") {
        // Relocating takes a hook half as long as `true` runs.
        if env::var("PROFILE")? == "release"
            && !env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|all| all.contains("crt-static"))
        {
            println!("cargo::rustc-link-arg-bins=-no-pie");
        }
        if cfg!(feature = "semantic") {
            prefer_static_cpp(&out)?;
        }
    }
    let mut lists = String::new();
    for entry in fs::read_dir("rules")? {
        let path = entry?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut file: Map<String, Value> = toml::from_str(&fs::read_to_string(&path)?)?;
        if file.values().all(|rules| rules[0].is_object()) {
            prepare_pack(&mut file).map_err(|error| format!("{}: {error}", path.display()))?;
            fs::write(out.join(format!("{name}.json")), serde_json::to_string(&file)?)?;
        } else {
            lists += &static_of(&name, &file);
        }
    }
    Ok(fs::write(out.join("lists.rs"), lists)?)
}

fn prepare_pack(pack: &mut Map<String, Value>) -> Result<(), String> {
    for rule in pack.values_mut().filter_map(Value::as_array_mut).flatten().filter_map(Value::as_object_mut) {
        rule.remove("examples");
        rule.remove("counterexamples");
        if let Some(Value::String(regex)) = rule.get_mut("regex") {
            regex_lite::Regex::new(regex).map_err(|error| format!("{regex}: {error}"))?;
            // Tells `Pattern` that compiling can wait.
            regex.insert(0, '\0');
        }
    }
    Ok(())
}

fn static_of(name: &str, file: &Map<String, Value>) -> String {
    let (mut fields, mut values) = (String::new(), String::new());
    for (key, value) in file {
        let (kind, value) = match value {
            Value::String(words) => ("Words".into(), format!("Words({words:?})")),
            list => literal(list),
        };
        fields += &format!("pub {key}: {kind},");
        values += &format!("{key}: {value},");
    }
    let (kind, name) = (name[..1].to_uppercase() + &name[1..], name.to_uppercase());
    format!("pub struct {kind} {{ {fields} }}\npub static {name}: {kind} = {kind} {{ {values} }};\n")
}

/// The Rust type and value of a text, or of a list or table of texts.
fn literal(value: &Value) -> (String, String) {
    let pair = |(key, value)| ("(&'static str, &'static str)".into(), format!("({key:?}, {})", literal(value).1));
    let (kinds, items): (Vec<String>, Vec<String>) = match value {
        Value::Array(list) => list.iter().map(literal).unzip(),
        Value::Object(table) => table.iter().map(pair).unzip(),
        text => return ("&'static str".into(), format!("{:?}", text.as_str().expect("lists hold only texts"))),
    };
    (format!("&'static [{}]", kinds[0]), format!("&[{}]", items.join(",")))
}

/// Loading the shared C++ library would cost every hook a third of a millisecond. The linker looks in `out` first.
fn prefer_static_cpp(out: &Path) -> Result<(), Box<dyn Error>> {
    let found = Command::new("cc").arg("-print-file-name=libstdc++.a").output()?.stdout;
    if let Ok(library) = fs::read(String::from_utf8(found)?.trim()) {
        fs::write(out.join("libstdc++.a"), library)?;
        println!("cargo::rustc-link-search=native={}", out.display());
    }
    Ok(())
}
