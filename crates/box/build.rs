//! Tells the command's build script where these sources are, so that it can compile the preloaded library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=dir={}", std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets it"));
}
