//! The examples do what they say.

use std::path::Path;
use std::process::Command;

use tailcone_jfr::Recording;

fn example(name: &str, folder: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap().with_file_name("../examples").join(name));
    command.current_dir(folder).env("TAILCONE_DIR", folder.join("boxes"));
    command
}

fn count(file: &Path, name: &str) -> usize {
    let recording = Recording::open(file).unwrap();
    let in_chunk = |chunk: tailcone_jfr::Chunk| {
        chunk.events().filter(|event| event.as_ref().unwrap().declared().name == name).count()
    };
    recording.chunks().map(Result::unwrap).map(in_chunk).sum()
}

#[test]
fn the_shop_leaves_its_dump() {
    let folder = tempfile::tempdir().unwrap();
    assert!(example("shop", folder.path()).status().unwrap().success());
    let counts =
        ["shop.Order", "tailcone.OpenMark", "tailcone.Context"].map(|name| count(&folder.path().join("now.jfr"), name));
    assert_eq!(counts, [2, 1, 1]);
}

#[test]
#[cfg(feature = "tracing")]
fn the_cache_server_records_its_requests() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    let folder = tempfile::tempdir().unwrap();
    let mut server = example("cache_server", folder.path());
    let mut server = server.arg("127.0.0.1:0").env("NO_COLOR", "1").stdout(Stdio::piped()).spawn().unwrap();
    let greeting = BufReader::new(server.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let mut stream = std::net::TcpStream::connect(greeting.rsplit(' ').next().unwrap()).unwrap();
    stream.write_all(b"SET greeting hello\nGET greeting\nDUMP\n").unwrap();
    let answers: Vec<_> = BufReader::new(stream).lines().take(3).flatten().collect();
    server.kill().unwrap();
    server.wait().unwrap();
    assert_eq!(answers, ["OK", "hello", "WROTE cache.jfr"]);
    assert_eq!(count(&folder.path().join("cache.jfr"), "cache.Request"), 2);
}
