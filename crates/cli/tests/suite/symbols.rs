//! Names, files and lines come from the very build that ran, or not at all.

use std::fs;

use crate::support::{MIB, Run, Scene, assert_contains, stdout_of};

const WITH_DEBUG_INFO: [&str; 3] = ["inner inlined.c:4 inlined", "outer inlined.c:8", "main inlined.c:12"];

fn top_frames(run: Run) -> Vec<String> {
    let events = run.succeeded().events;
    let frames = events.allocation_of(7 * MIB).frames.iter().take(3).map(|frame| {
        let place = frame
            .file
            .as_ref()
            .zip(frame.line)
            .map(|(file, line)| format!(" {}:{line}", file.rsplit('/').next().unwrap()));
        format!("{}{}{}", frame.function, place.unwrap_or_default(), if frame.is_inlined { " inlined" } else { "" })
    });
    frames.collect()
}

#[test]
fn inlined_frames_have_their_files_and_lines_in_every_form_of_debug_info() {
    for flags in [&[][..], &["-gdwarf-4"], &["-gz"], &["-gsplit-dwarf"], &["-Wl,--build-id=none"]] {
        let scene = Scene::new();
        assert_eq!(top_frames(scene.run(&[], scene.build("inlined.c", flags), &[])), WITH_DEBUG_INFO, "{flags:?}");
    }
}

#[test]
fn a_program_that_the_loader_was_told_to_run_has_its_symbols() {
    let scene = Scene::new();
    let program = scene.build("inlined.c", &[]);
    assert_eq!(
        top_frames(scene.run(&[], "/lib64/ld-linux-x86-64.so.2", &[program.to_str().unwrap()])),
        WITH_DEBUG_INFO
    );
}

#[test]
fn a_stripped_program_gets_its_symbols_from_the_matching_debug_file_only() {
    let scene = Scene::new();
    let split = |name, flags: &[&str]| {
        let program = scene.build_as("inlined.c", name, flags);
        stdout_of(scene.command("objcopy").args(["--only-keep-debug", name, &format!("{name}.debug")]));
        stdout_of(scene.command("objcopy").args(["--strip-all", &format!("--add-gnu-debuglink={name}.debug"), name]));
        program
    };
    let program = split("app", &["-Wl,--build-id=0xaabbccdd00112233"]);
    split("other", &["-Wl,--build-id=0x9999999999999999"]);
    let run =
        || top_frames(scene.finish(scene.launcher(&[]).arg(&program).env("TAILCONE_DEBUG_PATH", scene.path("debug"))));
    assert_eq!(run(), WITH_DEBUG_INFO, "by its link");

    let by_build_id = scene.path("debug/.build-id/aa/bbccdd00112233.debug");
    fs::create_dir_all(by_build_id.parent().unwrap()).unwrap();
    fs::rename(scene.path("app.debug"), &by_build_id).unwrap();
    assert_eq!(run(), WITH_DEBUG_INFO, "by its build id");

    fs::copy(scene.path("other.debug"), &by_build_id).unwrap();
    fs::copy(scene.path("other.debug"), scene.path("app.debug")).unwrap();
    assert!(run()[..2].iter().all(|frame| frame.starts_with("app+0x")), "{:?}", run());
}

#[test]
fn a_program_that_is_deleted_or_replaced_keeps_its_symbols() {
    for flags in [&[][..], &["-Wl,--build-id=none"]] {
        let scene = Scene::new();
        assert_eq!(
            scene.run(&[], scene.build("holder.c", flags), &["unlink"]).succeeded().events.held_by("cache"),
            48 * MIB
        );
        scene.build("inlined.c", flags);
        scene.build("holder.c", flags);
        assert_eq!(top_frames(scene.run(&[], "sh", &["-c", "./inlined && mv holder inlined"])), WITH_DEBUG_INFO);
    }
}

#[test]
fn a_program_that_is_overwritten_in_place_gets_offsets_and_a_note() {
    let scene = Scene::new();
    scene.build("inlined.c", &[]);
    scene.build("holder.c", &[]);
    let run = scene.run(&[], "sh", &["-c", "./inlined && cat holder > inlined"]);
    assert_contains(&run.stderr, "inlined show only offsets: the build that ran was deleted, replaced or unreadable");
    assert!(top_frames(run)[..2].iter().all(|frame| frame.starts_with("inlined+0x")));
}

#[test]
fn libraries_that_take_turns_at_one_address_keep_their_own_names_and_rules() {
    for build_id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let scene = Scene::new();
        let plugins = [("1.so", "first", 200), ("2.so", "second", 2000), ("3.so", "first", 200)];
        for (file, name, frame) in plugins.into_iter().chain([("libbeside.so", "unused", 1)]) {
            scene.build_as(
                "plugin.c",
                file,
                &["-shared", "-fPIC", build_id, &format!("-DNAME={name}"), &format!("-DFRAME={frame}")],
            );
        }
        let run = scene
            .run(&[], scene.build("plugin_host.c", &["-Wl,-rpath,$ORIGIN"]), &plugins.map(|(file, ..)| file))
            .succeeded();
        let addresses: Vec<_> = run.stdout.lines().collect();
        assert_eq!(addresses[0], addresses[1], "the test needs the loader to reuse the address");
        for (number, (_, name, _)) in (1..).zip(plugins) {
            assert_eq!(
                run.events.allocation_of(MIB + number).functions()[..4],
                [name, "entry", "call", "main"],
                "{build_id}"
            );
        }
        assert_eq!(run.events.held_by("second"), MIB + 2);
    }
}
