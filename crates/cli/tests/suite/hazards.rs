//! What programs do to their process, and what their surroundings do to them, with each way of recording.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::support::{Events, Scene, TAILCONE, assert_contains, stdout_of};

const OFTEN: &str = "jdk.ExecutionSample#period=1 ms";

fn scene() -> Scene {
    let (scene, search) = (Scene::new(), "-Wl,--enable-new-dtags,-rpath,$ORIGIN/beside");
    std::fs::create_dir(scene.path("beside")).unwrap();
    scene.build_as("plugin.c", "beside/libbeside.so", &["-shared", "-fPIC", "-DNAME=plugin", "-DFRAME=16"]);
    scene.build("hazards.c", &[search]);
    scene.build_as("hazards.c", "hazards.so", &["-shared", "-fPIC", search]);
    scene
}

/// Under the preload with no keeper, and in a program that links the crate.
fn keeperless(scene: &Scene, hazard: &str) -> [Command; 2] {
    let mut commands = [scene.launcher(&["--exec"]), scene.service(&["hazard"])];
    commands[0].arg("./hazards");
    commands.iter_mut().for_each(|command| _ = command.arg(hazard).env("TAILCONE_SET", OFTEN));
    commands
}

fn survive(scene: &Scene, hazard: &str) -> Events {
    stdout_of(scene.command(scene.path("hazards")).arg(hazard));
    keeperless(scene, hazard).iter_mut().for_each(|command| assert_eq!(stdout_of(command), ""));
    assert!(scene.outputs(".crash.txt").is_empty(), "{hazard}");
    // A process with no free descriptor cannot tidy up, and so gets a recording later.
    scene.tailcone(&["recover"]);
    scene.outputs("").iter().for_each(|file| _ = std::fs::remove_file(file));
    let run = scene.run(&["--set", OFTEN], "./hazards", &[hazard]).succeeded();
    assert!(run.crash_reports.is_empty() && run.events.allocated_by("allocate") > 0, "{hazard}");
    run.events
}

#[test]
fn children_of_every_kind_leave_their_parent_as_it_was() {
    let events = survive(&scene(), "children");
    let mut statuses: Vec<_> = events.named("tailcone.Exit").iter().map(|exit| exit.number("status")).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [0, 0, 8, 9]);
    assert!(events.samples_in("spin") > 20);
}

#[test]
fn hooks_and_samples_are_unseen_at_every_stage_and_in_the_loader() {
    let scene = scene();
    for hazard in ["single_thread", "life_stages", "errno_stays", "slow_fork", "loader"] {
        assert_eq!(survive(&scene, hazard).notices(), "", "{hazard}");
    }
}

#[test]
fn ten_thousand_threads_in_turn_or_at_once_keep_their_events() {
    let scene = scene();
    for hazard in ["churn", "crowd"] {
        let events = survive(&scene, hazard);
        assert!(events.named("jdk.ThreadEnd").len() >= 10_000 || events.notices().contains("are missing"), "{hazard}");
    }
}

#[test]
fn a_child_with_no_free_descriptor_runs_and_is_said_to_be_missing() {
    assert_contains(&survive(&scene(), "no_descriptors").notices(), "1 of the processes ran unrecorded");
}

/// If a process with no keeper cannot start its helper, `recover` does the work.
fn explain(scene: &Scene, hazard: &str, verdicts: [&str; 2]) {
    assert_contains(scene.run(&[], "./hazards", &[hazard]).report_line("Verdict:"), "null pointer dereference");
    for (mut command, verdict) in keeperless(scene, hazard).into_iter().zip(verdicts) {
        let output = command.output().unwrap();
        assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
        scene.tailcone(&["recover"]);
        assert_contains(scene.collect(output).report_line("Verdict:"), verdict);
    }
}

#[test]
fn a_crash_is_explained_with_the_descriptors_reused_and_the_environment_gone() {
    let scene = scene();
    ["reused_descriptors", "lost_environment"].iter().for_each(|hazard| explain(&scene, hazard, ["in crash"; 2]));
    assert_eq!(scene.path("own").metadata().unwrap().len(), 0);
    explain(&scene, "handler_removed", ["in crash", "unknown"]);
}

#[test]
#[ignore = "needs root"]
fn a_crash_is_explained_after_chroot_and_setuid_as_root() {
    explain(&scene(), "confined", ["in crash"; 2]);
}

#[test]
#[ignore = "needs the right to mount a tmpfs"]
fn an_output_folder_that_is_full_or_read_only_costs_neither_the_program_nor_the_evidence_as_root() {
    let scene = scene();
    for change in ["size=4k", "ro"] {
        let program = format!("mount -o remount,{change} out && ./hazards churn");
        let script = format!("mount -t tmpfs none out && exec \"$0\" run -o out sh -c '{program}'");
        let output = scene
            .command("unshare")
            .args(["--map-root-user", "--mount", "sh", "-c", &script, TAILCONE])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_contains(&String::from_utf8_lossy(&output.stderr), "tailcone recover");
        assert!(scene.finish(scene.command(TAILCONE).arg("recover")).events.named("jdk.ThreadEnd").len() >= 10_000);
    }
    let limited =
        scene.command("prlimit").args(["--fsize=20000", TAILCONE, "run", "./hazards", "children"]).output().unwrap();
    assert!(limited.status.success(), "{limited:?}");
    assert_contains(&String::from_utf8_lossy(&limited.stderr), "File too large");
}
