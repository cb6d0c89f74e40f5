use std::process::ExitCode;

fn main() -> ExitCode {
    onceburned::cli::main()
}
