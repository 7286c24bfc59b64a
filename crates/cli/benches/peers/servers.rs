//! What real servers lose under the default preset, with their load coming from the same machine.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::measure::{Figures, Target, heading, row};
use crate::support::{Scene, TAILCONE, eventually, kill, stdout_of};

const TARGET: Target = Target::AtLeast(0.99);
/// Each start of a server has its own luck.
const STARTS: usize = 7;
const ROUNDS_A_START: usize = 3;

/// A server that listens on loopback. It has the first processor, with any keeper, and its load has the second.
struct Server {
    process: std::process::Child,
    port: u16,
}

impl Server {
    fn start(scene: &Scene, is_recorded: bool, arguments: impl FnOnce(u16) -> Vec<String>) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = scene.command("taskset");
        command.args(["-c", "0"]).args([TAILCONE, "run", "-q", "-o", "out", "--"].iter().filter(|_| is_recorded));
        let process = command.args(arguments(port)).stdout(Stdio::null()).process_group(0).spawn().unwrap();
        eventually("the server", || TcpStream::connect(("127.0.0.1", port)).ok());
        Self { process, port }
    }

    /// The CPU time so far of all its processes' threads.
    fn seconds(&self, scene: &Scene) -> f64 {
        let script = format!("for pid in $(pgrep -g {}); do cat /proc/$pid/task/*/schedstat; done", self.process.id());
        let lines = stdout_of(scene.command("sh").args(["-c", &script]));
        lines.lines().map(|line| line.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9).sum()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        kill(self.process.id() as i32, libc::SIGTERM);
        _ = self.process.wait();
    }
}

/// Both servers take their loads at once, so that whatever slows the machine slows both. `load` gives the requests that were answered.
fn compare(
    name: &str,
    target: Target,
    arguments: impl Fn(&Scene, u16, bool) -> Vec<String>,
    load: impl Fn(&Scene, u16) -> Option<f64> + Sync,
) {
    let (scene, mut rates) = (Scene::new(), [Figures::default(), Figures::default()]);
    for _ in 0..STARTS {
        let servers = [false, true]
            .map(|is_recorded| Server::start(&scene, is_recorded, |port| arguments(&scene, port, is_recorded)));
        for _ in 0..ROUNDS_A_START {
            let before = servers.each_ref().map(|server| server.seconds(&scene));
            let requests = std::thread::scope(|scope| {
                let (scene, load) = (&scene, &load);
                let loads = servers.each_ref().map(|&Server { port, .. }| scope.spawn(move || load(scene, port)));
                loads.map(|load| load.join().unwrap().unwrap())
            });
            (0..2).for_each(|index| {
                rates[index].0.push(requests[index] / (servers[index].seconds(&scene) - before[index]))
            });
        }
    }
    let [plain, recorded] = rates;
    let samples = |file: &std::path::PathBuf| crate::support::Events::read(file).named("jdk.ExecutionSample").len();
    assert!(scene.outputs(".jfr").iter().map(samples).sum::<usize>() > 200, "{name} was not sampled");
    row(name, &recorded.over(&plain), target);
    row("  (unrecorded, in thousands)", &plain.paired(&plain, |rate, _| rate / 1e3), Target::None);
}

fn words(text: &str) -> Vec<String> {
    text.split(' ').map(Into::into).collect()
}

fn on_other_processor(scene: &Scene, command: &str) -> String {
    stdout_of(scene.command("taskset").args(["-c", "1"]).args(words(command)))
}

/// Sends batches of requests to the tokio example for a second, from the second processor.
fn load_cache(port: u16) -> Option<f64> {
    const BATCH: usize = 50;
    // SAFETY: all zeros is an empty set, which the call only reads.
    unsafe {
        let mut second = std::mem::zeroed();
        libc::CPU_SET(1, &mut second);
        libc::sched_setaffinity(0, size_of_val(&second), &second);
    }
    let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
    stream.set_nodelay(true).ok()?;
    let (mut answers, start, mut count) = (BufReader::new(stream.try_clone().ok()?).lines(), Instant::now(), 0);
    while start.elapsed() < Duration::from_secs(1) {
        stream.write_all(format!("SET key{} value\nGET key7\n", count % 1000).repeat(BATCH / 2).as_bytes()).ok()?;
        count += answers.by_ref().take(BATCH).count();
    }
    Some(count as f64)
}

pub fn servers() {
    heading("Requests for each second of CPU time, with the keeper's, as a share of those unrecorded");
    compare(
        "redis-server",
        TARGET,
        |_, port, _| words(&format!("redis-server --bind 127.0.0.1 --port {port} --save  --appendonly no")),
        |scene, port| {
            on_other_processor(scene, &format!("redis-benchmark -p {port} -t set -r 10000 -n 500000 -P 16 -q"));
            Some(500_000.0)
        },
    );
    compare(
        "nginx",
        TARGET,
        |scene, port, _| {
            let config = format!(
                "daemon off; pid {port}.pid; error_log stderr; worker_processes 1; events {{}}\n\
                 http {{ access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;\n\
                 scgi_temp_path .; server {{ listen 127.0.0.1:{port}; return 200 hello; }} }}"
            );
            let folder = scene.path(&port.to_string());
            std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(folder.join("nginx.conf"), config)).unwrap();
            words(&format!("/usr/sbin/nginx -e stderr -p {} -c nginx.conf", folder.display()))
        },
        |scene, port| {
            let said = on_other_processor(scene, &format!("wrk -t 1 -c 32 -d 1s http://127.0.0.1:{port}/"));
            said.split_once(" requests in")?.0.split_whitespace().last()?.parse().ok()
        },
    );
    let example = Path::new(TAILCONE).with_file_name("examples/cache_server");
    for (name, target, settings) in [
        ("the tokio example, with its two events a request", TARGET, ""),
        ("the same with those off", Target::None, "cache.Request#enabled=false,tracing.*#enabled=false"),
    ] {
        // With no place for its box, the program runs unrecorded.
        let arguments = |_: &Scene, port, is_recorded| {
            let variable =
                if is_recorded { format!("TAILCONE_SET={settings}") } else { "TAILCONE_DIR=/proc/none".into() };
            vec![
                "sh".into(),
                "-c".into(),
                format!("exec env '{variable}' {} 127.0.0.1:{port} 2>/dev/null", example.display()),
            ]
        };
        compare(name, target, arguments, |_, port| load_cache(port));
    }
}
