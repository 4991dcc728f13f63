#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| streamfold::agreement::check_json(data));
