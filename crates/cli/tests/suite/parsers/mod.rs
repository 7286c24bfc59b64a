//! Damaged copies of the stored files, the same ones in every run.

mod targets;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::stored::fixture;

/// Zeros are mostly unused room, so the damage goes elsewhere.
fn damage(target: &str, names: &[&str]) {
    let (_, read) = targets::TARGETS.into_iter().find(|(name, _)| *name == target).unwrap();
    let folder =
        tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir().unwrap();
    for name in names {
        let whole = std::fs::read(fixture(name)).unwrap();
        assert!(read(&whole, folder.path()), "{name}");
        let places: Vec<_> =
            (0..whole.len()).filter(|&place| whole[place & !7..].iter().take(8).any(|&byte| byte != 0)).collect();
        let changes = vec((any::<Index>(), prop_oneof![select(&[0, 1, 0x7f, 0x80, 0xff][..]), any::<u8>()]), 1..6);
        let config = Config { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        let outcome = TestRunner::new(config).run(
            &(changes, proptest::option::weighted(0.1, any::<Index>())),
            |(changes, end)| {
                let mut bytes = whole.clone();
                changes.into_iter().for_each(|(place, byte)| bytes[*place.get(&places)] = byte);
                read(&bytes[..end.map_or(bytes.len(), |end| end.index(bytes.len()))], folder.path());
                Ok(())
            },
        );
        outcome.unwrap();
    }
}

#[test]
fn no_damage_to_a_recording_makes_a_command_panic() {
    damage("recording", &["1/recording.jfr"]);
}

#[test]
fn a_damaged_box_spool_or_manifest_gives_a_sound_recording_or_an_error() {
    damage("box", &["1/run/0.box", "1/run/0.spool", "1/run/manifest"]);
}

#[test]
fn damaged_settings_are_refused_or_passed_over() {
    damage("settings", &["1/settings.jfc", "1/settings.list"]);
}
