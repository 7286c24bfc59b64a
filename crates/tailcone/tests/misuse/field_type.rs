#[derive(tailcone::Event)]
struct Order {
    items: Vec<u8>,
}

fn main() {}
