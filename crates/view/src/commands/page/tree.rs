//! A profile as a tree of calls that is small enough for a page. The heaviest calls are kept, and every total stays exact.

use std::collections::BinaryHeap;

use foldhash::HashMap;

use crate::commands::profiles::{Amount, Entry, by_stack};
use crate::stacks::{Numbered, PlaceId, ROOTS, Stacks};

const MAX_NODES: usize = 16_000;
const MAX_CELLS: usize = 40_000;
/// Of all the names and files in one tree.
const MAX_TEXT_BYTES: usize = 400_000;
const MAX_NAME_CHARACTERS: usize = 300;

/// The texts that a page's trees share.
pub type Texts = Numbered<String>;

#[derive(serde::Serialize)]
pub struct Tree {
    /// Node 0 is the root. Each later one is a parent, which comes before it, a name, a file, and the line that weighs most or 0.
    nodes: Vec<[usize; 4]>,
    /// A node, or minus one less than a node for calls under it that are left out; a slice; a weight; the samples.
    cells: Vec<(i64, usize, u64, u64)>,
    /// For each cell of a comparison.
    variances: Vec<f32>,
}

/// One step along a stack: a frame, or a word about it.
#[derive(Clone, Copy)]
enum Step {
    Place(PlaceId),
    Root(usize),
}

/// A stack's last node, and whether the stack goes on from there.
type End = (usize, bool);
/// With its slice.
type Cell = ((End, usize), Amount);

pub struct Planter<'a> {
    pub stacks: &'a Stacks,
    /// Each place's function.
    pub functions: &'a [u32],
    pub is_inverted: bool,
    pub has_variances: bool,
}

impl Planter<'_> {
    fn step(&self, stack: usize, depth: usize) -> Option<Step> {
        let stack = self.stacks.stack(stack);
        let extra = stack.root().map(Step::Root);
        let steps = stack.places.len() + usize::from(extra.is_some());
        let from_top =
            if self.is_inverted { Some(depth).filter(|&depth| depth < steps) } else { steps.checked_sub(depth + 1) }?;
        stack.places.get(from_top).map(|&place| Step::Place(place)).or(extra)
    }

    fn key(&self, step: Option<Step>) -> u32 {
        match step {
            None => 0,
            Some(Step::Root(root)) => 1 + root as u32,
            Some(Step::Place(place)) => 1 + ROOTS.len() as u32 + self.functions[place],
        }
    }

    fn texts(&self, step: Step) -> (&str, &str, u32) {
        match step {
            Step::Root(root) => (ROOTS[root], "", 0),
            Step::Place(place) => {
                let place = self.stacks.place(place);
                (
                    &place.function,
                    place.file.as_deref().or(place.binary.as_deref()).unwrap_or_default(),
                    place.line.unwrap_or(0),
                )
            }
        }
    }

    /// The nodes, heaviest first, each with its parent; and where each stack ends.
    fn grow(&self, entries: &[Entry]) -> (Vec<(usize, Step)>, HashMap<usize, End>) {
        let mut stacks: Vec<_> =
            by_stack(entries).into_iter().map(|(stack, amount)| (0, stack, amount.weight)).collect();
        let (mut nodes, mut ends, mut waiting) = (vec![(0, Step::Root(0))], HashMap::default(), BinaryHeap::new());
        let (mut range, mut depth) = (0..stacks.len(), 0);
        loop {
            let (node, members, mut start) = (nodes.len() - 1, &mut stacks[range.clone()], range.start);
            members.iter_mut().for_each(|(key, stack, _)| *key = self.key(self.step(*stack, depth)));
            members.sort_unstable_by_key(|&(key, ..)| key);
            for group in members.chunk_by(|one, other| one.0 == other.0) {
                match group[0].0 {
                    0 => ends.extend(group.iter().map(|&(_, stack, _)| (stack, (node, false)))),
                    _ => waiting.push((
                        group.iter().fold(0_u64, |sum, member| sum.saturating_add(member.2)),
                        node,
                        depth,
                        start,
                        start + group.len(),
                    )),
                }
                start += group.len();
            }
            let Some((_, parent, own_depth, start, end)) = (nodes.len() < MAX_NODES).then(|| waiting.pop()).flatten()
            else {
                break;
            };
            let heaviest = stacks[start..end].iter().max_by_key(|member| member.2);
            nodes.extend(heaviest.and_then(|member| self.step(member.1, own_depth)).map(|step| (parent, step)));
            (range, depth) = (start..end, own_depth + 1);
        }
        for (_, parent, _, start, end) in waiting {
            ends.extend(stacks[start..end].iter().map(|&(_, stack, _)| (stack, (parent, true))));
        }
        (nodes, ends)
    }

    pub fn plant(&self, entries: &[Entry]) -> Planted<'_> {
        let (mut nodes, ends) = self.grow(entries);
        let (mut seen, mut bytes) = (foldhash::HashSet::default(), 0);
        let fits = |&&(_, step): &&(usize, Step)| {
            let (name, file, _) = self.texts(step);
            bytes += [name, file]
                .into_iter()
                .filter(|&text| seen.insert(text))
                .map(|text| text.len().min(MAX_NAME_CHARACTERS))
                .sum::<usize>();
            bytes <= MAX_TEXT_BYTES
        };
        let mut kept = nodes.iter().take_while(fits).count();
        let mut cells: Vec<_> = entries.iter().map(|entry| ((ends[&entry.stack], entry.slice), entry.amount)).collect();
        loop {
            // Each node's nearest ancestor among those that are kept.
            let mut stand_ins: Vec<_> = (0..kept).collect();
            nodes[kept..].iter().for_each(|&(parent, _)| stand_ins.push(stand_ins[parent]));
            nodes.truncate(kept);
            let mut merged = HashMap::<_, Amount>::default();
            for (((node, goes_on), slice), amount) in cells {
                *merged.entry(((stand_ins[node], goes_on || node >= kept), slice)).or_default() += amount;
            }
            cells = Vec::from_iter(merged);
            if cells.len() <= MAX_CELLS {
                cells.sort_unstable_by_key(|&(key, _)| key);
                return Planted { planter: self, nodes, cells };
            }
            kept = kept * 2 / 3;
        }
    }
}

/// A tree whose texts have no numbers yet.
pub struct Planted<'a> {
    planter: &'a Planter<'a>,
    nodes: Vec<(usize, Step)>,
    cells: Vec<Cell>,
}

impl Planted<'_> {
    pub fn label(self, texts: &mut Texts) -> Tree {
        let mut number = |text: &str| texts.insert_full(super::shown(text, MAX_NAME_CHARACTERS)).0;
        let node = |&(parent, step)| {
            let (name, file, line) = self.planter.texts(step);
            [parent, number(name), number(file), line as usize]
        };
        let cell = |&(((node, goes_on), slice), amount): &Cell| {
            (if goes_on { -1 - node as i64 } else { node as i64 }, slice, amount.weight, amount.samples)
        };
        Tree {
            nodes: self.nodes.iter().map(node).collect(),
            cells: self.cells.iter().map(cell).collect(),
            variances: self
                .cells
                .iter()
                .filter(|_| self.planter.has_variances)
                .map(|(_, amount)| amount.variance as f32)
                .collect(),
        }
    }
}
