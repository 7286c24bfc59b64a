#!/usr/bin/env bash
# A build with a build script, whose result is the same to the byte.
set -euo pipefail
cargo new --quiet --vcs none hello
cd hello
echo 'fn main() { println!("cargo::rustc-env=WORD=built"); }' >build.rs
echo 'fn main() { println!(env!("WORD")); }' >src/main.rs
CARGO_TARGET_DIR=target cargo run --quiet --offline --release
sha256sum <target/release/hello
