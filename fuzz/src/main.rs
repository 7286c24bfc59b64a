//! Fuzzes the parser that `FUZZ_TARGET` names, with its files in `FUZZ_FOLDER`. Run it with `./scripts/fuzz`.

#![no_main]

#[path = "../../crates/cli/tests/suite/parsers/targets.rs"]
mod targets;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [wanted, folder] = ["FUZZ_TARGET", "FUZZ_FOLDER"].map(|name| std::env::var(name).expect(name));
    let (_, read) = targets::TARGETS.into_iter().find(|(name, _)| *name == wanted).expect("there is no such target");
    read(bytes, folder.as_ref());
});
