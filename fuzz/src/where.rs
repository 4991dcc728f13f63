#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (chunk_size, limit) = streamfold::agreement::settings_for(data);
    streamfold::table::agreement::check_table(data, chunk_size, limit, true);
});
