//! Compiles the preloaded libraries, so that the command can carry them inside itself.
//!
//! Cargo cannot depend on a `cdylib`, so a small workspace is written and built here. Its flags are ours alone: the
//! libraries are optimized even in a debug build, and never inherit a flag that would make them unfit for other programs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Each library's name, the macro that is its whole source, and its feature.
const LIBRARIES: [(&str, &str, &str); 2] =
    [("tailcone", "export_libc", "c-api"), ("tailcone_cxx", "export_cxx_operators", "default")];
const CRATES: [&str; 3] = ["box", "core", "preload"];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn write_workspace(root: &Path) -> std::io::Result<()> {
    let mut manifest = format!("[workspace]\nresolver = \"3\"\nmembers = {:?}\n", LIBRARIES.map(|(name, ..)| name));
    manifest += "[profile.release]\npanic = \"abort\"\nlto = true\ncodegen-units = 1\nstrip = \"debuginfo\"\n[patch.crates-io]\n";
    for name in CRATES {
        let folder = variable(&format!("DEP_TAILCONE_{}_DIR", name.to_uppercase()));
        println!("cargo::rerun-if-changed={folder}/src");
        println!("cargo::rerun-if-changed={folder}/Cargo.toml");
        manifest += &format!("tailcone-{name} = {{ path = {folder:?} }}\n");
    }
    for (name, source, feature) in LIBRARIES {
        let package = format!(
            "[package]\nname = \"lib{name}\"\nedition = \"2024\"\n\
             [lib]\nname = \"{name}\"\npath = \"lib.rs\"\ncrate-type = [\"cdylib\"]\n\
             [dependencies]\ntailcone-preload = {{ version = \"*\", features = [{feature:?}] }}\n"
        );
        fs::create_dir_all(root.join(name))?;
        fs::write(root.join(name).join("Cargo.toml"), package)?;
        fs::write(root.join(name).join("lib.rs"), format!("#![no_std]\ntailcone_preload::{source}!();\n"))?;
    }
    fs::write(root.join("Cargo.toml"), manifest)
}

/// One library at a time, or they would share their features.
fn build(root: &Path, name: &str) -> std::io::Result<bool> {
    let mut cargo = Command::new(variable("CARGO"));
    cargo
        .args(["rustc", "--release", "--offline", "--target", &variable("TARGET"), "--manifest-path"])
        .arg(root.join("Cargo.toml"));
    // With this name, a program that links the library gets the one that `tailcone run` has preloaded.
    cargo.args(["--package", &format!("lib{name}"), "--", &format!("-Clink-arg=-Wl,-soname,lib{name}.so,-z,nodelete")]);
    // A build folder shared with the outer cargo would wait for its lock for ever.
    cargo.env("CARGO_TARGET_DIR", root.join("target")).env("CARGO_BUILD_BUILD_DIR", root.join("target"));
    // A stack is walked from inside the library, so it needs its own unwind tables.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Cforce-unwind-tables").env_remove("RUSTC_WORKSPACE_WRAPPER");
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CARGO_PROFILE_")) {
        cargo.env_remove(name);
    }
    Ok(cargo.stdout(std::io::stderr()).status()?.success())
}

fn main() -> std::io::Result<()> {
    let out = PathBuf::from(variable("OUT_DIR"));
    let root = out.join("preload");
    write_workspace(&root)?;

    // The outer build has downloaded the locked versions or, in `cargo install` without `--locked`, the newest ones.
    let package = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    if let Some(lock) = package.ancestors().map(|folder| folder.join("Cargo.lock")).find(|lock| lock.exists()) {
        fs::write(root.join("Cargo.lock"), fs::read(lock)?)?;
    }
    for (name, ..) in LIBRARIES {
        if !build(&root, name)? {
            fs::remove_file(root.join("Cargo.lock"))?;
            assert!(build(&root, name)?, "the preloaded library did not compile");
        }
        let file = format!("lib{name}.so");
        fs::copy(root.join("target").join(variable("TARGET")).join("release").join(&file), out.join(file))?;
    }
    Ok(())
}
