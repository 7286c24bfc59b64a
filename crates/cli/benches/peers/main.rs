//! Times tailcone beside its peers. Run it with `./scripts/bench [PART]...`.

mod allocation;
mod always_on;
mod chart;
mod commands;
mod crash;
mod events;
mod launcher;
mod measure;
mod reading;
mod runtimes;
mod servers;
mod shapes;
mod sharing;
mod stacks;
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/suite/support/mod.rs"]
mod support;

const PARTS: &[(&str, fn())] = &[
    ("malloc", allocation::malloc_and_free),
    ("programs", allocation::real_programs),
    ("runtimes", runtimes::runtimes),
    ("stacks", stacks::walks),
    ("events", events::events),
    ("crate", events::rest_of_crate),
    ("crash", crash::crash),
    ("reading", reading::reading),
    ("sharing", sharing::sharing),
    ("commands", commands::commands),
    ("shapes", shapes::shapes),
    ("start", launcher::start_up),
    ("keeper", launcher::keeper),
    ("locks", always_on::locks),
    ("saving", always_on::saving),
    ("servers", servers::servers),
    ("soak", always_on::soak),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names: Vec<_> = PARTS.iter().map(|(name, _)| *name).collect();
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the parts are {names:?}");
    measure::begin_table();
    PARTS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
        .for_each(|(_, part)| part());
    measure::end_table();
    chart::draw();
}
