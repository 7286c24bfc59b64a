//! One JFR thread for each thread of a program, whichever of its boxes names it, under its latest name.

use std::io::Write;

use foldhash::HashMap;
use tailcone_box::record::ThreadName;
use tailcone_jfr::Result;
use tailcone_jfr::write::{Constant, Writer};

/// Where a thread was named.
#[derive(Clone, Copy)]
pub struct Home {
    /// The process's thread group.
    pub group: Constant,
    pub image: u64,
    pub box_id: u64,
}

struct Thread {
    constant: Constant,
    name: [u64; 2],
    named_at: u64,
    /// The boxes that know it, each by the ticks of its first event there. An id can be reused, but not within a box
    /// with the same ticks.
    known_as: Vec<(u64, u64)>,
}

/// The latest name of each thread, by image and id. A later recording of the same run may not have the record that gave it.
pub type Names = HashMap<(u64, u32), [u64; 2]>;

pub struct Threads<'a> {
    by_id: HashMap<(Constant, u64, u32), Vec<Thread>>,
    names: &'a mut Names,
}

fn text(name: [u64; 2]) -> String {
    let bytes = name.map(u64::to_le_bytes);
    String::from_utf8_lossy(bytes.as_flattened().split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

impl<'a> Threads<'a> {
    pub fn new(names: &'a mut Names) -> Self {
        Self { by_id: HashMap::default(), names }
    }

    /// A program's main thread, and whether the program is new.
    pub fn main(
        &mut self,
        writer: &mut Writer<impl Write>,
        home: Home,
        pid: u32,
        name: &str,
    ) -> Result<(Constant, bool)> {
        let threads = self.by_id.entry((home.group, home.image, pid)).or_default();
        let is_new = threads.is_empty();
        if is_new {
            let constant = writer.thread(None, name, pid.into(), Some(home.group))?;
            threads.push(Thread { constant, name: [0; 2], named_at: 0, known_as: Vec::new() });
        }
        Ok((threads[0].constant, is_new))
    }

    /// The latest thread with this id. If none is known yet, it gets its name when it is.
    pub fn with_id(&mut self, writer: &mut Writer<impl Write>, home: Home, id: u32) -> Result<Constant> {
        let threads = self.by_id.entry((home.group, home.image, id)).or_default();
        if threads.is_empty() {
            let name = self.names.get(&(home.image, id)).map_or_else(|| format!("thread {id}"), |&name| text(name));
            let constant = writer.thread(None, &name, id.into(), Some(home.group))?;
            threads.push(Thread { constant, name: [0; 2], named_at: 0, known_as: Vec::new() });
        }
        Ok(threads[threads.len() - 1].constant)
    }

    /// The thread that had `name` at `ticks`.
    pub fn find(
        &mut self,
        writer: &mut Writer<impl Write>,
        home: Home,
        name: ThreadName,
        ticks: u64,
    ) -> Result<Constant> {
        let threads = self.by_id.entry((home.group, home.image, name.id)).or_default();
        let alias = (home.box_id, name.first_ticks);
        let is_strange_to_box = |thread: &Thread| thread.known_as.iter().all(|&(box_id, _)| box_id != home.box_id);
        let found = threads
            .iter()
            .rposition(|thread| thread.known_as.contains(&alias))
            .or_else(|| threads.iter().position(is_strange_to_box));
        let mut define = |known| {
            self.names.insert((home.image, name.id), name.name);
            writer.thread(known, &text(name.name), name.id.into(), Some(home.group))
        };
        let Some(thread) = found.map(|index| &mut threads[index]) else {
            let constant = define(None)?;
            threads.push(Thread { constant, name: name.name, named_at: ticks, known_as: vec![alias] });
            return Ok(constant);
        };
        if is_strange_to_box(thread) {
            thread.known_as.push(alias);
        }
        if ticks >= thread.named_at {
            thread.named_at = ticks;
            if std::mem::replace(&mut thread.name, name.name) != name.name {
                define(Some(thread.constant))?;
            }
        }
        Ok(thread.constant)
    }
}
