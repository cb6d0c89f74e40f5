#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| onceburned::internals::output(text));
