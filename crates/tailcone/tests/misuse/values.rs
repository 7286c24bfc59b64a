use tailcone::Event;

#[derive(Event)]
#[event(threshold = "20 parsecs")]
struct BadThreshold;

#[derive(Event)]
struct BadUnit {
    #[event(bytes)]
    name: String,
}

fn main() {}
