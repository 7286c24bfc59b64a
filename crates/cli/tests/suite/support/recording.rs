//! A recording as plain values that are easy to assert on.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use tailcone_jfr::{Recording, Value};

#[derive(Clone, Debug)]
pub struct Frame {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub is_inlined: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Event {
    pub name: String,
    pub time: i64,
    pub thread: String,
    /// The name of the thread's group.
    pub process: String,
    pub frames: Rc<[Frame]>,
    pub is_cut: bool,
    numbers: HashMap<String, i64>,
    texts: HashMap<String, String>,
}

impl Event {
    #[track_caller]
    pub fn number(&self, field: &str) -> i64 {
        *self.numbers.get(field).unwrap_or_else(|| panic!("no {field} in {self:?}"))
    }

    /// A string, a float, or the name of a class or a thread. Null is empty.
    pub fn text(&self, field: &str) -> &str {
        self.texts.get(field).map_or("", String::as_str)
    }

    pub fn functions(&self) -> Vec<&str> {
        self.frames.iter().map(|frame| frame.function.as_str()).collect()
    }

    pub fn passes_through(&self, function: &str) -> bool {
        self.frames.iter().any(|frame| frame.function == function)
    }

    /// The bytes that an allocation event stands for.
    pub fn weight(&self) -> Option<i64> {
        let field = match self.name.as_str() {
            "jdk.ObjectAllocationInNewTLAB" => "tlabSize",
            "jdk.ObjectAllocationOutsideTLAB" => "allocationSize",
            "jdk.ObjectAllocationSample" => "weight",
            _ => return None,
        };
        Some(self.number(field))
    }
}

pub struct Events(pub Vec<Event>);

fn frames(stack: tailcone_jfr::Object) -> Rc<[Frame]> {
    let frame = |frame: tailcone_jfr::Frame| Frame {
        function: frame.function(),
        file: frame.file.map(Into::into),
        line: frame.line,
        is_inlined: frame.kind.is_some_and(|kind| kind == "Inlined"),
    };
    stack.frames().unwrap().map(Result::unwrap).map(frame).collect()
}

impl Events {
    pub fn read(path: &Path) -> Self {
        let (recording, mut events, mut stacks) = (Recording::open(path).unwrap(), Vec::new(), HashMap::new());
        let text = |value: &Value, field| value.get(field).unwrap().into_str().unwrap_or_default().into_owned();
        for chunk in recording.chunks().map(Result::unwrap) {
            for read in chunk.events().map(Result::unwrap) {
                let mut event =
                    Event { name: read.declared().name.clone(), time: read.start_nanos().unwrap(), ..Event::default() };
                for field in &read.declared().fields {
                    match (field.name.as_str(), read.get(&field.name).unwrap()) {
                        ("eventThread" | "sampledThread", thread) => {
                            (event.thread, event.process) =
                                (text(&thread, "osName"), text(&thread.get("group").unwrap(), "name"))
                        }
                        ("stackTrace", Value::Object(stack)) => {
                            event.frames = stacks.entry(stack.key()).or_insert_with(|| frames(stack)).clone();
                            event.is_cut = stack.get("truncated").unwrap().as_bool().unwrap();
                        }
                        (name, Value::Int(number)) => _ = event.numbers.insert(name.into(), number),
                        (name, Value::Float(number)) => _ = event.texts.insert(name.into(), number.to_string()),
                        (name, Value::Bool(flag)) => _ = event.numbers.insert(name.into(), flag.into()),
                        (name, Value::Str(string)) => _ = event.texts.insert(name.into(), string.into()),
                        (name, class @ Value::Object(_)) => {
                            _ = event.texts.insert(name.into(), text(&class, "name") + &text(&class, "osName"))
                        }
                        _ => {}
                    }
                }
                events.push(event);
            }
        }
        events.sort_by_key(|event| event.time);
        Self(events)
    }

    pub fn named(&self, name: &str) -> Vec<&Event> {
        self.0.iter().filter(|event| event.name == name).collect()
    }

    #[track_caller]
    pub fn only(&self, name: &str) -> &Event {
        let [event] = self.named(name)[..] else { panic!("expected one {name}, not {:#?}", self.named(name)) };
        event
    }

    pub fn allocations(&self) -> impl Iterator<Item = &Event> {
        self.0.iter().filter(|event| event.weight().is_some())
    }

    /// The one allocation event of a size that nothing else asks for.
    #[track_caller]
    pub fn allocation_of(&self, size: i64) -> &Event {
        let found: Vec<_> = self.allocations().filter(|event| event.number("allocationSize") == size).collect();
        let [event] = found[..] else { panic!("expected one allocation of {size}, not {found:#?}") };
        event
    }

    /// The estimate of what was allocated under a function.
    pub fn allocated_by(&self, function: &str) -> i64 {
        self.allocations().filter(|event| event.passes_through(function)).filter_map(Event::weight).sum()
    }

    /// The estimate of what was still held under a function.
    pub fn held_by(&self, function: &str) -> i64 {
        self.named("tailcone.LiveMemory")
            .iter()
            .filter(|event| event.passes_through(function))
            .map(|event| event.number("bytes"))
            .sum()
    }

    /// The CPU samples under a function.
    pub fn samples_in(&self, function: &str) -> i64 {
        self.named("jdk.ExecutionSample").iter().filter(|event| event.passes_through(function)).count() as i64
    }

    /// One field of every event of a type.
    pub fn texts(&self, name: &str, field: &str) -> Vec<&str> {
        self.named(name).into_iter().map(|event| event.text(field)).collect()
    }

    /// The messages of one log, oldest first.
    pub fn log(&self, name: &str) -> Vec<&str> {
        self.named("tailcone.Log")
            .into_iter()
            .filter(|entry| entry.text("log") == name)
            .map(|entry| entry.text("message"))
            .collect()
    }

    pub fn notices(&self) -> String {
        self.named("tailcone.Notice").iter().map(|event| format!("{}\n", event.text("message"))).collect()
    }
}
