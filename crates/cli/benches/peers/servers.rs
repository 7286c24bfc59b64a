//! What real servers lose under the default preset, with their load coming from the same machine.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::measure::{Target, heading, labelled, rounds, row};
use crate::support::{Scene, TAILCONE, eventually, kill, stdout_of};

const ROUNDS: usize = 41;

/// A server that listens on loopback. It has one processor, and its load the other.
struct Server {
    process: std::process::Child,
    port: u16,
}

impl Server {
    fn start(scene: &Scene, is_recorded: bool, arguments: impl FnOnce(u16) -> Vec<String>) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = scene.command("taskset");
        command.args(["-c", "0"]).args([TAILCONE, "run", "-q", "-o", "out", "--"].iter().filter(|_| is_recorded));
        let process = command.args(arguments(port)).stdout(Stdio::null()).spawn().unwrap();
        eventually("the server", || TcpStream::connect(("127.0.0.1", port)).ok());
        Self { process, port }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        kill(self.process.id() as i32, libc::SIGTERM);
        _ = self.process.wait();
    }
}

/// Both servers stay up, and take the load in turn. They are started anew now and then, since each has its own luck.
fn compare(
    name: &str,
    arguments: impl Fn(&Scene, u16, bool) -> Vec<String>,
    load: impl Fn(&Scene, u16) -> Option<f64>,
) {
    let (scene, mut servers) = (Scene::new(), None);
    let [plain, recorded] = rounds(ROUNDS, [false, true], |&is_recorded, round| {
        if servers.as_ref().is_none_or(|(batch, _)| *batch != round / 4) {
            servers = Some((
                round / 4,
                [false, true]
                    .map(|is_recorded| Server::start(&scene, is_recorded, |port| arguments(&scene, port, is_recorded))),
            ));
        }
        load(&scene, servers.as_ref()?.1[usize::from(is_recorded)].port)
    });
    drop(servers);
    let samples = |file: &std::path::PathBuf| crate::support::Events::read(file).named("jdk.ExecutionSample").len();
    assert!(scene.outputs(".jfr").iter().map(samples).sum::<usize>() > 200, "{name} was not sampled");
    row(&format!("({name} unrecorded, thousands a second)"), &plain.paired(&plain, |rate, _| rate / 1e3), Target::None);
    row(name, &recorded.over(&plain), Target::AtLeast(0.99));
}

fn words(text: &str) -> Vec<String> {
    text.split(' ').map(Into::into).collect()
}

fn on_other_processor(scene: &Scene, command: &str) -> String {
    stdout_of(scene.command("taskset").args(["-c", "1"]).args(words(command)))
}

/// Sends batches of requests to the tokio example for half a second.
fn load_cache(port: u16) -> Option<f64> {
    const BATCH: usize = 50;
    let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
    stream.set_nodelay(true).ok()?;
    let (mut answers, start, mut count) = (BufReader::new(stream.try_clone().ok()?).lines(), Instant::now(), 0);
    while start.elapsed() < Duration::from_millis(500) {
        stream.write_all(format!("SET key{} value\nGET key7\n", count % 1000).repeat(BATCH / 2).as_bytes()).ok()?;
        count += answers.by_ref().take(BATCH).count();
    }
    Some(count as f64 / start.elapsed().as_secs_f64())
}

pub fn servers() {
    heading("Throughput under tailcone run, as a share of that without");
    compare(
        "redis-server",
        |_, port, _| words(&format!("redis-server --bind 127.0.0.1 --port {port} --save  --appendonly no")),
        |scene, port| {
            let rates =
                on_other_processor(scene, &format!("redis-benchmark -p {port} -t set -r 10000 -n 300000 -P 16 --csv"));
            rates.lines().last()?.split('"').nth(3)?.parse().ok()
        },
    );
    compare(
        "nginx",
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
            labelled(
                &on_other_processor(scene, &format!("wrk -t 1 -c 32 -d 1s http://127.0.0.1:{port}/")),
                "Requests/sec:",
            )
        },
    );
    let example = Path::new(TAILCONE).with_file_name("examples/cache_server");
    compare(
        "the tokio example",
        // With no place for its box, the program runs unrecorded.
        |_, port, is_recorded| {
            words(&format!(
                "sh -c {}exec\t{}\t127.0.0.1:{port}\t2>/dev/null",
                if is_recorded { "" } else { "TAILCONE_DIR=/proc/none\t" },
                example.display()
            ))
        },
        |_, port| load_cache(port),
    );
}
