//! Turns `rules/*.toml` into compact JSON without the examples: hooks read it on every call, and TOML is slow to parse.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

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
    for entry in fs::read_dir("rules")? {
        let path = entry?.path();
        let mut rules: serde_json::Value = toml::from_str(&fs::read_to_string(&path)?)?;
        let lists = rules.as_object_mut().into_iter().flat_map(|all| all.values_mut());
        for rule in lists.filter_map(|list| list.as_array_mut()).flatten().filter_map(|rule| rule.as_object_mut()) {
            rule.remove("examples");
            rule.remove("counterexamples");
            if let Some(serde_json::Value::String(regex)) = rule.get_mut("regex") {
                regex_lite::Regex::new(regex).map_err(|error| format!("{}: {regex}: {error}", path.display()))?;
                // Tells `Pattern` that compiling can wait.
                regex.insert(0, '\0');
            }
        }
        fs::write(out.join(path.file_name().unwrap_or_default()).with_extension("json"), rules.to_string())?;
    }
    Ok(())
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
