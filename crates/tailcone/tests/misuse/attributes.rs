use tailcone::{Event, Field};

#[derive(Event)]
#[event(nmae = "shop.Order")]
struct UnknownKey;

#[derive(Event)]
#[event(name = "shop order")]
struct BadName;

#[derive(Event)]
struct Tuple(u8);

#[derive(Event)]
struct Generic<T> {
    value: T,
}

#[derive(Event)]
struct Reserved {
    duration: u64,
}

#[derive(Event)]
struct TwoUnits {
    #[event(bytes, address)]
    size: u64,
}

#[derive(Field)]
enum WithFields {
    Some(u8),
}

fn main() {}
