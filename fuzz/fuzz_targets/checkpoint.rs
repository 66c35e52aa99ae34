#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(heddle_fuzz::checkpoint(bytes)));
