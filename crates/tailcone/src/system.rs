//! What a report says about the machine, and what the recorder's own processes ask of it.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tailcone_box::read::Manifest;
use tailcone_view::MEMORY_LIMIT;

use crate::cgroup::{Cgroup, oom_kills};

/// Fills in the manifest's properties, and the count of OOM kills that there have been so far.
pub fn describe(manifest: &mut Manifest) {
    let (names, totals) = (rustix::system::uname(), rustix::system::sysinfo());
    let [kernel, release, machine, host] =
        [names.sysname(), names.release(), names.machine(), names.nodename()].map(|name| name.to_string_lossy());
    let release_file = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
    let distribution = release_file
        .lines()
        .find_map(|line| line.strip_prefix("PRETTY_NAME="))
        .map_or("unknown distribution", |name| name.trim_matches('"'));
    // SAFETY: gives a string that lives for ever.
    let glibc = unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    let (processors, memory) = (
        rustix::thread::sched_getaffinity(None).map_or(0, |set| set.count()),
        (totals.totalram * u64::from(totals.mem_unit)) >> 20,
    );
    manifest.properties = vec![
        (tailcone_view::HOST.into(), format!("{host}, {processors} processors, {memory} MiB")),
        ("System".into(), format!("{distribution}, {kernel} {release} {machine}, glibc {glibc}")),
        ("Recorder".into(), concat!("tailcone ", env!("CARGO_PKG_VERSION")).into()),
    ];
    if let Some(cgroup) = Cgroup::of_memory() {
        let (oom_counter, limit) = (cgroup.oom_counter(), cgroup.tightest());
        manifest.properties.push(("Cgroup".into(), cgroup.name));
        manifest.properties.extend(limit.map(|(_, bytes)| (MEMORY_LIMIT.into(), bytes.to_string())));
        if let Some(kills) = oom_kills(&oom_counter) {
            (manifest.oom_counter, manifest.oom_kills) = (oom_counter, kills);
        }
    }
}

/// Has the OOM killer take this process before the program or the keeper.
pub fn volunteer_for_oom_kill() {
    _ = std::fs::write("/proc/self/oom_score_adj", "1000");
}

/// Raises one of this process's limits as far as it may.
pub fn raise_limit(resource: Resource) {
    let limit = getrlimit(resource);
    _ = setrlimit(resource, Rlimit { current: limit.maximum, ..limit });
}
