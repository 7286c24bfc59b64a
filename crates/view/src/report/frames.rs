//! A stack as it is shown, with recursion folded and the middle of a very long one left out.

use crate::stacks::{Place, PlaceId, StackId, Stacks};

/// The longest cycle of frames that is recognized.
const MAX_CYCLE: usize = 24;
const MIN_TURNS: usize = 3;

#[cfg_attr(feature = "commands", derive(serde::Serialize), serde(untagged))]
pub enum Item {
    Frame(Place),
    /// The `cycle` frames before this come `repeats` more times.
    Fold {
        cycle: usize,
        repeats: usize,
    },
    Omitted {
        omitted: usize,
    },
}

#[cfg_attr(feature = "commands", derive(serde::Serialize))]
pub struct Frames {
    pub frames: Vec<Item>,
    /// Whether outer frames were not recorded.
    pub cut: bool,
}

/// The cycle at the start of `places` that covers the most of them, and how often it comes in all.
fn cycle_at_start(places: &[PlaceId]) -> Option<(usize, usize)> {
    let turns = |cycle: usize| places.chunks_exact(cycle).take_while(|turn| **turn == places[..cycle]).count();
    (1..=MAX_CYCLE.min(places.len()))
        .map(|cycle| (cycle, turns(cycle)))
        .filter(|&(_, turns)| turns >= MIN_TURNS)
        .rev()
        .max_by_key(|&(cycle, turns)| cycle * turns)
}

impl Frames {
    /// At most about `limit` lines, after the first `skipped` frames.
    pub fn of(stacks: &Stacks, id: StackId, skipped: usize, limit: usize) -> Self {
        let stack = stacks.stack(id);
        let shown = stack.places.get(skipped..).unwrap_or_default();
        // Rust marks where a thread's own work begins. What lies under that is the same in every program.
        let is_mark = |place: &PlaceId| stacks.place(*place).function.contains("__rust_begin_short_backtrace");
        let (mut rest, start_up) = shown.split_at(shown.iter().rposition(is_mark).unwrap_or(shown.len()));
        // Each with the number of frames that it stands for.
        let mut items = Vec::new();
        while !rest.is_empty() {
            let (cycle, turns) = cycle_at_start(rest).unwrap_or((1, 1));
            items.extend(rest[..cycle].iter().map(|&place| (Item::Frame(stacks.place(place).clone()), 1)));
            items.extend((turns > 1).then(|| (Item::Fold { cycle, repeats: turns - 1 }, cycle * (turns - 1))));
            rest = &rest[cycle * turns..];
        }
        if items.len() > limit + 1 {
            // The outermost frames say what a thread is for, which matters only where there is room for them.
            let mut outermost = items.split_off(items.len() - if limit >= 20 { limit / 4 } else { 0 });
            let starts_whole =
                outermost.iter().rposition(|(item, _)| matches!(item, Item::Fold { .. })).map_or(0, |fold| fold + 1);
            items.extend(outermost.drain(..starts_whole));
            let omitted = items.drain(limit - outermost.len()..).map(|(_, frames)| frames).sum();
            items.push((Item::Omitted { omitted }, omitted));
            items.extend(outermost);
        }
        match items.last_mut() {
            Some((Item::Omitted { omitted }, _)) => *omitted += start_up.len(),
            _ if start_up.is_empty() => {}
            _ => items.push((Item::Omitted { omitted: start_up.len() }, 0)),
        }
        Self { frames: items.into_iter().map(|(item, _)| item).collect(), cut: stack.is_cut }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortest_cycle_that_covers_the_most_is_found() {
        assert_eq!(cycle_at_start(&[1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 3]), Some((2, 6)));
        assert_eq!(cycle_at_start(&[1, 1, 1, 2, 1, 1, 1, 2, 1, 1, 1, 2]), Some((4, 3)));
        assert_eq!(cycle_at_start(&[1, 1, 2]), None);
    }
}
