//! `deaths HOW`: dies in that way, and knows nothing of tailcone.

#[path = "service/deaths.rs"]
mod ways;

fn main() {
    ways::die(&std::env::args().nth(1).unwrap());
}
