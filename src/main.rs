use std::process::ExitCode;

/// All that is set for the whole process is set here, and none of it by the library.
fn main() -> ExitCode {
    // Panics are caught: a hook must keep off stderr, and a damaged search index is only rebuilt.
    std::panic::set_hook(Box::new(|_| {}));
    // So that the files of SQLite and tantivy are owner-only too, wherever they are copied to.
    #[cfg(unix)]
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
    onceburned::cli::main()
}

#[cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static"), not(feature = "semantic")))]
mod libraries;
