//! A tokio service with a flight recorder: a key-value cache that speaks lines over TCP.
//!
//! ```sh
//! cargo run --example cache_server --features tracing -- 127.0.0.1:7070 &
//! printf 'SET greeting hello\nGET greeting\nDUMP\n' | nc -q 1 127.0.0.1 7070
//! tailcone report cache.jfr
//! ```

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;

use tailcone::sync::Mutex;
use tailcone::{Event, Field, Log, Recorder, context, emit, log, mark};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tracing::Instrument;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

#[global_allocator]
static ALLOCATOR: tailcone::Allocator<std::alloc::System> = tailcone::Allocator::new(std::alloc::System);
static CONNECTIONS: Log = Log::new("Connections");
static MAINTENANCE: Log = Log::new("Maintenance");

type Store = Arc<Mutex<HashMap<String, String>>>;

#[derive(Clone, Copy, Field)]
enum Outcome {
    Hit,
    Miss,
    Done,
    Refused,
}

/// Request
///
/// From reading a line to having sent its answer.
#[derive(Event)]
#[event(name = "cache.Request", category = "Cache")]
struct Request<'a> {
    command: &'a str,
    key: Option<&'a str>,
    outcome: Outcome,
    /// Answer size
    #[event(bytes)]
    size: usize,
}

/// Cache size
#[derive(Event)]
#[event(name = "cache.Size", category = "Cache", period = "1 s")]
struct Size {
    entries: usize,
}

fn answer(store: &Store, words: &[&str]) -> (Outcome, String) {
    let mut store = store.lock().expect("no request panics");
    match *words {
        ["GET", key] => {
            store.get(key).map_or((Outcome::Miss, "NOT FOUND".into()), |value| (Outcome::Hit, value.clone()))
        }
        ["SET", key, value] => {
            let _context = context!("storing bytes among entries", value.len(), store.len());
            store.insert(key.into(), value.into());
            (Outcome::Done, "OK".into())
        }
        ["CLEAR"] => {
            let _mark = mark!(MAINTENANCE, "clearing {} entries", store.len());
            store.clear();
            (Outcome::Done, "OK".into())
        }
        _ => (Outcome::Refused, "EXPECTED GET, SET, CLEAR OR DUMP".into()),
    }
}

async fn serve(mut stream: TcpStream, store: Store, recorder: Recorder) -> std::io::Result<()> {
    let (reader, mut writer) = stream.split();
    let mut lines = BufReader::new(reader).lines();
    while let Some(line) = lines.next_line().await? {
        let timer = Request::begin();
        let words: Vec<_> = line.splitn(3, ' ').collect();
        tracing::debug!(words = words.len(), "parsed a request");
        let (outcome, text) = match words[..] {
            // A dump takes a while, so it stays off the threads that serve.
            ["DUMP"] => match tokio::task::spawn_blocking(move || recorder.dump("cache.jfr")).await? {
                Ok(()) => (Outcome::Done, "WROTE cache.jfr".into()),
                Err(error) => (Outcome::Refused, error.to_string()),
            },
            _ => answer(&store, &words),
        };
        writer.write_all(format!("{text}\n").as_bytes()).await?;
        emit!(timer, Request { command: words[0], key: words.get(1).copied(), outcome, size: text.len() });
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let recorder = tailcone::start()?;
    tracing_subscriber::registry()
        .with(tailcone::TracingLayer::new().with_filter(LevelFilter::DEBUG))
        .with(tracing_subscriber::fmt::layer().with_filter(LevelFilter::INFO))
        .init();

    let store = Store::default();
    let measured = store.clone();
    recorder.periodic(move || Size { entries: measured.lock().map_or(0, |store| store.len()) })?;

    let listener = TcpListener::bind(std::env::args().nth(1).as_deref().unwrap_or("127.0.0.1:7070")).await?;
    tracing::info!("listening on {}", listener.local_addr()?);
    loop {
        let (stream, peer) = listener.accept().await?;
        stream.set_nodelay(true)?;
        log!(CONNECTIONS, "accepted {peer}");
        tokio::spawn(serve(stream, store.clone(), recorder).instrument(tracing::debug_span!("connection", %peer)));
    }
}
