//! Scenarios about events.

use std::borrow::Cow;
use std::hint::black_box;
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use tailcone::{Event, Field, Recorder, emit};

#[derive(Field)]
enum Colour {
    DeepRed,
}

/// Every type.
///
/// One field
/// of each.
#[derive(Event)]
#[event(name = "test.Types", category = "Tests/Fields")]
struct Types<'a> {
    signed: i8,
    short: i16,
    int: i32,
    long: i64,
    huge: i128,
    byte: u8,
    word: u16,
    unsigned: u32,
    largest: u64,
    vast: u128,
    single: f32,
    double: f64,
    flag: bool,
    letter: char,
    borrowed: &'a str,
    owned: String,
    either: Cow<'a, str>,
    wait: Duration,
    moment: SystemTime,
    colour: Colour,
    some: Option<u8>,
    none: Option<i32>,
    maybe: Option<Option<bool>>,
    nothing: Option<&'a str>,
    /// Payload size
    #[event(bytes, name = "payloadSize")]
    r#type: usize,
    #[event(percentage)]
    load: f64,
    #[event(address)]
    place: usize,
    #[event(frequency)]
    rate: u32,
}

#[derive(Event)]
struct Text<'a> {
    text: &'a str,
}

#[derive(Event)]
#[event(name = "test.Bare")]
struct Bare;

pub fn types() {
    emit!(Types {
        signed: -8,
        short: -16,
        int: -32,
        long: -64,
        huge: i128::MIN,
        byte: 255,
        word: 65535,
        unsigned: u32::MAX,
        largest: u64::MAX,
        vast: u128::MAX,
        single: 1.5,
        double: -2.25,
        flag: true,
        letter: '🦀',
        borrowed: "naïve",
        owned: "owned".into(),
        either: "".into(),
        wait: Duration::from_millis(1500),
        moment: SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000),
        colour: Colour::DeepRed,
        some: Some(3),
        none: None,
        maybe: Some(Some(false)),
        nothing: None,
        r#type: 3 << 20,
        load: 0.25,
        place: 0xdead_beef,
        rate: 440,
    });
    emit!(Bare);
    (0..70).for_each(|length| emit!(Text { text: &"abcdefghijklmnopqrstuvwxyz".repeat(3)[..length] }));
    emit!(Text { text: &"€".repeat(100_000) });
}

#[derive(Event)]
#[event(name = "test.Tick")]
struct Tick {
    number: u64,
    check: u64,
}

pub fn tick(number: u64) {
    emit!(Tick { number, check: !number });
}

#[derive(Event)]
#[event(name = "test.Slow", threshold = "200 ms")]
struct Slow {
    is_slow: bool,
}

#[derive(Event)]
#[event(name = "test.Hidden", enabled = false)]
struct Hidden;

pub fn timers() {
    emit!(Slow::begin(), Slow { is_slow: false });
    let timer = Slow::begin();
    sleep(Duration::from_millis(250));
    std::thread::Builder::new()
        .name("finisher".into())
        .spawn(|| emit!(timer, Slow { is_slow: true }))
        .unwrap()
        .join()
        .unwrap();
    emit!(Hidden);
    (0..100).for_each(tick);
}

#[derive(Event)]
#[event(name = "test.Placed", stack_trace)]
struct Placed {
    site: u8,
}

#[inline(never)]
fn left() {
    emit!(Placed { site: 0 });
}

#[inline(never)]
fn right() {
    emit!(Placed { site: 1 });
}

pub fn alternating_stacks() {
    (0..1000).for_each(|turn| black_box([left, right])[turn % 2]());
}

pub fn namesakes() {
    #[derive(Event)]
    #[event(name = "test.Tick")]
    struct OtherTick<'a> {
        label: &'a str,
    }
    #[derive(Event)]
    #[event(name = "jdk.DataLoss")]
    struct Impostor;

    tick(1);
    emit!(OtherTick { label: "other" });
    emit!(Impostor);
}

pub fn periodic(recorder: Recorder) {
    #[derive(Event)]
    #[event(name = "test.Often", period = "20 ms")]
    struct Often;
    #[derive(Event)]
    #[event(name = "test.AtEnds", period = "everyChunk")]
    struct AtEnds;

    let (sender, turns) = std::sync::mpsc::channel();
    recorder.periodic(|| -> Hidden { unreachable!("it is off") }).unwrap();
    recorder.periodic(|| AtEnds).unwrap();
    recorder.periodic(move || (sender.send(()), Often).1).unwrap();
    turns.iter().take(6).for_each(drop);
}

pub fn ticks_on_threads(count: u64, pauses: bool) {
    let work = || {
        for number in 0..count {
            tick(number);
            if pauses && number % 10_000 == 0 {
                sleep(Duration::from_millis(20));
            }
        }
    };
    std::thread::scope(|scope| {
        (0..3).for_each(|index| {
            drop(std::thread::Builder::new().name(format!("ticker-{index}")).spawn_scoped(scope, work))
        })
    });
}

pub fn fork() {
    static FORKS: tailcone::Log = tailcone::Log::new("Forks");
    let (mark, context) = (tailcone::mark!(FORKS, "forking"), tailcone::context!("in the parent"));
    tick(1);
    // SAFETY: there is one thread.
    unsafe {
        if libc::fork() == 0 {
            drop((mark, context));
            let _context = tailcone::context!("in the child");
            tick(2);
            libc::raise(libc::SIGKILL);
            unreachable!();
        }
        libc::wait(std::ptr::null_mut());
    }
    tick(3);
}
