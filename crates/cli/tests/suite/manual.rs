//! The help, and the manual's commands as a reader would type them.

use std::path::Path;

use crate::endings::Cgroup;
use crate::support::{MIB, Scene, TAILCONE, assert_contains, stdout_of};

#[test]
fn every_subcommand_has_an_example_a_manual_page_and_completions() {
    let scene = Scene::new();
    let (help, completions) = (scene.tailcone(&["--help"]), scene.tailcone(&["completions", "bash"]));
    scene.tailcone(&["man", "pages"]);
    let lines =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.starts_with("  help"));
    let names: Vec<_> = lines.map(|line| line.split_whitespace().next().unwrap()).collect();
    assert!(names.len() >= 20);
    for name in names {
        assert_contains(
            scene.tailcone(&[name, "--help"]).split_once("Example").unwrap().1,
            &format!("tailcone {name}"),
        );
        assert!(scene.path(&format!("pages/tailcone-{name}.1")).exists() && completions.contains(name));
    }
}

fn has_line(output: &str, pattern: &str) -> bool {
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let matches = |line: String| {
        squeezed(pattern).split('…').try_fold(line.as_str(), |rest, part| Some(rest.split_once(part)?.1)).is_some()
    };
    output.lines().map(squeezed).any(matches)
}

#[test]
#[ignore = "needs the right to make a memory cgroup"]
fn the_three_cases_go_as_the_manual_says_as_root() {
    let (scene, group, folder) =
        (Scene::new(), Cgroup::limited_to(200 * MIB), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/cases"));
    stdout_of(scene.command("cp").arg("-r").arg(folder.join(".")).arg("."));
    std::fs::write(scene.path("limited"), group.entry()).unwrap();
    let manual = std::fs::read_to_string(folder.join("README.md")).unwrap();
    let blocks = |language| manual.split("```").filter_map(move |block| block.strip_prefix(language));
    let path = format!("{}:{}", Path::new(TAILCONE).parent().unwrap().display(), std::env::var("PATH").unwrap());
    assert_eq!(blocks("sh\n").count(), 3);
    for (commands, expected) in blocks("sh\n").zip(blocks("text\n")) {
        let output = stdout_of(
            scene
                .command("bash")
                .args(["-c", &format!("exec 2>&1\n{commands}")])
                .env("LIMITED", "sh limited")
                .env("PATH", &path),
        );
        expected.lines().for_each(|line| assert!(has_line(&output, line), "{line}\nis not in:\n{output}"));
    }
}
