//! Names for code that is made at run time. A stack takes the name when it is walked, so addresses may be used again.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use tailcone_box::record::{Frame, NameRole};
use tailcone_box::write::Word;

use super::{Method, names};
use crate::private::Map;
use crate::process;

/// Each piece of code has an entry for each stretch of this many bytes that it touches.
const GRANULE: u64 = 512;
const MAX_CODE_BYTES: usize = 64 << 20;

/// The start, the end and the label.
static CODE: Map<3> = Map::new();

fn granules(code: &Range<usize>) -> impl Iterator<Item = u64> {
    let end = if code.len() <= MAX_CODE_BYTES { code.end } else { code.start };
    code.start as u64 / GRANULE..(end as u64).div_ceil(GRANULE)
}

/// Has stacks that pass through `code`, of up to 64 MiB, show `method`. Calls for one address must not race each other.
pub fn name_code(code: Range<usize>, method: Method) {
    if process::is_attached() {
        forget_code(code.clone());
        let label = names::of_function(method.source.as_bytes(), method.name.as_bytes());
        granules(&code)
            .filter(|&granule| granule > 1)
            .for_each(|granule| _ = CODE.insert(granule, [code.start as u64, code.end as u64, label.into()]));
    }
}

/// Forgets the names of all code that overlaps `code`.
pub fn forget_code(code: Range<usize>) {
    let overlapping = |granule| {
        CODE.find(granule, |entry| {
            Some(entry.value).filter(|old| old[0] < code.end as u64 && old[1] > code.start as u64)
        })
    };
    for granule in granules(&code) {
        while let Some(old) = overlapping(granule) {
            let range = old[0] as usize..old[1] as usize;
            granules(&range)
                .chain([granule])
                .for_each(|granule| _ = CODE.find(granule, |entry| (entry.value == old).then(|| entry.remove())));
        }
    }
}

pub fn name_if_compiled(slot: &Word) {
    let frame = Frame(slot.load(Relaxed));
    let holds =
        |entry: [u64; 3]| (frame.module() == 0 && (entry[0]..entry[1]).contains(&frame.address())).then_some(entry[2]);
    if let Some(label) = CODE.find(frame.address() / GRANULE, |entry| holds(entry.value)) {
        slot.store(Frame::named(NameRole::Compiled, label as u32, 0).0, Relaxed);
    }
}
