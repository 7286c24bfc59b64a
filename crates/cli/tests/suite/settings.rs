//! Where settings come from, and what wins.

use std::fs;

use crate::support::{Events, Scene, TAILCONE, assert_contains, service, tool};

const FILE: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<configuration version="2.0" label="Test">
  <event name="test.Hidden">
    <setting name="enabled" control="any">true</setting>
  </event>
  <event name="test.Slow">
    <setting name="threshold">20 ms</setting>
  </event>
  <event name="jdk.ThreadSleep">
    <setting name="threshold">whatever</setting>
  </event>
  <control><flag name="any" label="Any">true</flag></control>
</configuration>
"#;

fn values(events: &Events, name: &str) -> Vec<String> {
    events
        .named("jdk.ActiveSetting")
        .iter()
        .filter(|setting| setting.text("name") == name)
        .map(|setting| setting.text("value").into())
        .collect()
}

#[test]
fn the_environment_overrides_the_program_which_overrides_its_file() {
    let scene = Scene::new();
    fs::write(scene.path("test.jfc"), FILE).unwrap();
    let events = scene.finish(&mut scene.service(&["configured", "test.jfc"])).succeeded().events;
    assert_eq!(["test.Hidden", "test.Slow"].map(|name| events.named(name).len()), [1, 0]);
    // The hour may turn in the middle.
    assert!((7..=14).contains(&events.named("test.Tick").len()));
    assert!(
        values(&events, "threshold").contains(&"3 s".into()) && values(&events, "throttle").contains(&"7/h".into())
    );

    let events = scene
        .finish(
            scene
                .service(&["configured", "profile"])
                .env("TAILCONE_SET", "test.Slow#threshold=0 ms,test.Tikc#throttle=off"),
        )
        .succeeded()
        .events;
    assert_eq!((events.named("test.Slow").len(), values(&events, "stackDepth")), (2, vec!["256".into()]));
    assert_contains(
        &events.notices(),
        "a setting for test.Tikc had no effect, since no such event was used; did you mean test.Tick?",
    );
}

#[test]
fn a_file_as_editors_save_it_reads_like_a_clean_one() {
    let scene = Scene::new();
    let saved = format!("\u{feff}{}", FILE.replace("20 ms", "\n  <!-- was 0 -->\n  0ms\n").replace('\n', "\r\n"));
    fs::write(scene.path("test.jfc"), saved).unwrap();
    let events = scene
        .run(&["--settings", "test.jfc", "--set", "test.Tick#enabled=false"], service(), &["timers"])
        .succeeded()
        .events;
    assert_eq!(["test.Hidden", "test.Slow", "test.Tick"].map(|name| events.named(name).len()), [1, 2, 0]);
}

#[test]
fn a_bad_file_names_the_line_and_what_was_meant() {
    let scene = Scene::new();
    for (right, wrong, message) in [
        ("\"threshold\">20", "\"treshold\">20", "line 7: test.Slow has no setting treshold; did you mean threshold?"),
        ("20 ms", "20 parsecs", "line 7: expected a length of time such as 20 ms"),
        (
            "test.Hidden",
            "tailcone.LiveMemroy",
            "line 3: there is no event tailcone.LiveMemroy with settings; did you mean tailcone.LiveMemory?",
        ),
        ("</event>", "</evnt>", "line 5: it is not XML"),
    ] {
        fs::write(scene.path("test.jfc"), FILE.replacen(right, wrong, 1)).unwrap();
        for mut command in [scene.service(&["configured", "test.jfc"]), scene.launcher(&["--settings", "test.jfc"])] {
            let output = command.arg("true").output().unwrap();
            assert_contains(&String::from_utf8_lossy(&output.stderr), &format!("bad settings in test.jfc: {message}"));
            assert!(!output.status.success() && scene.is_tidy());
        }
    }
    let output = scene.command(TAILCONE).args(["run", "--settings", "profle", "true"]).output().unwrap();
    assert_contains(&String::from_utf8_lossy(&output.stderr), "did you mean profile?");
}

#[test]
#[ignore = "needs JDKs"]
fn the_jdks_own_files_load() {
    let scene = Scene::new();
    let program = scene.build("holder.c", &[]);
    for (file, rate) in [("jdk17/lib/jvm/lib/jfr/default.jfc", "150/s"), ("jdk25/lib/jvm/lib/jfr/profile.jfc", "300/s")]
    {
        let events = scene.run(&["--settings", tool(file).to_str().unwrap()], &program, &[]).succeeded().events;
        assert!(
            events.allocations().count() > 100
                && events.allocations().all(|event| event.name == "jdk.ObjectAllocationSample")
        );
        assert!(values(&events, "throttle").contains(&rate.into()));
    }
}
