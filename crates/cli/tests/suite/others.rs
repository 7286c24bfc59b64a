//! Other people's programs do under the recorder what they do without it. `runtimes` has a JVM, Node.js and Go.

use std::os::unix::process::CommandExt;

use crate::support::{Run, Scene, TAILCONE, source, stdout_of};

pub const NOBODY: u32 = 65_534;

/// Runs a script of `programs/others` both ways at once, as a user who is not root if `drops_root`.
pub fn compare(name: &str, drops_root: bool) -> Run {
    let scenes = [Scene::new(), Scene::new()];
    let command = |scene: &Scene, words: &[&str]| {
        stdout_of(scene.command("cp").args([TAILCONE.into(), source(&format!("others/{name}.sh")), ".".into()]));
        stdout_of(scene.command("chmod").args(["a+rwx", ".", "out"]));
        let mut command = scene.command("env");
        if drops_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.args(words).args(["bash", &format!("{name}.sh")]).output().unwrap()
    };
    let (plain, recorded) = std::thread::scope(|scope| {
        let plain = scope.spawn(|| command(&scenes[0], &[]));
        let recorded = command(&scenes[1], &["./tailcone", "run", "-q", "-o", "out"]);
        (plain.join().unwrap(), recorded)
    });
    assert!(plain.status.success() && !plain.stdout.is_empty(), "{plain:?}");
    let run = scenes[1].collect(recorded).succeeded();
    assert_eq!(run.stdout, String::from_utf8_lossy(&plain.stdout));
    run
}

/// The same for a script in which nothing crashes, and in which `program` must have been recorded.
pub fn check(name: &str, drops_root: bool, program: &str) {
    let run = compare(name, drops_root);
    assert_eq!(run.crash_reports, [""; 0]);
    assert!(run.events.texts("tailcone.Process", "name").contains(&program));
}

#[test]
#[ignore = "needs Redis"]
fn redis_saves_in_the_background() {
    check("redis", false, "redis-server");
}

#[test]
#[ignore = "needs nginx and root"]
fn nginx_drops_its_rights_and_reloads_as_root() {
    check("nginx", false, "nginx");
}

#[test]
#[ignore = "needs make"]
fn make_runs_jobs_in_parallel() {
    check("make", false, "cc1");
}

#[test]
#[ignore = "needs script"]
fn an_interactive_shell_controls_its_jobs() {
    check("bash", false, "sleep");
}
