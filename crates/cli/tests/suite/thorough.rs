//! Tests that take minutes. `./scripts/prove` runs them, and `./scripts/test` does not.

use crate::{kills, others};

#[test]
#[ignore = "slow"]
fn two_thousand_kills() {
    kills::kill_programs(2000);
}

#[test]
#[ignore = "slow"]
fn two_hundred_kills_of_keepers_and_decoders() {
    kills::kill_keepers_and_decoders(200);
}

#[test]
#[ignore = "slow"]
fn cpython_passes_the_same_tests() {
    let run = others::compare("cpython", false);
    assert_eq!(run.stdout.matches("\nRan ").count(), 6, "{}", run.stdout);
    // Each report is of a process that really died of a signal.
    assert!(run.crash_reports.iter().all(|report| report.lines().next().unwrap().contains("crashed with SIG")));
}

#[test]
#[ignore = "slow"]
fn postgres_serves_pgbench() {
    others::check("postgres", true, "postgres");
}

#[test]
#[ignore = "slow"]
fn wasmtime_recovers_from_traps() {
    others::check("wasmtime", false, "python");
}

#[test]
#[ignore = "slow"]
fn cargo_builds_the_same_program() {
    others::check("cargo", false, "rustc");
}
