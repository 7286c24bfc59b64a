//! Bytes by stack.

use std::cmp::Reverse;
use std::ops::AddAssign;

use foldhash::HashMap;

use crate::stacks::{Site, StackId, Stacks};

#[derive(Clone, Copy, Default)]
pub struct Weight {
    pub bytes: u64,
    pub samples: u64,
}

impl AddAssign for Weight {
    fn add_assign(&mut self, other: Self) {
        *self =
            Self { bytes: self.bytes.saturating_add(other.bytes), samples: self.samples.saturating_add(other.samples) };
    }
}

#[derive(Default)]
pub struct Profile {
    pub total: Weight,
    /// With the class of each stack's first event.
    by_stack: HashMap<StackId, (Weight, Option<String>)>,
}

/// One site's part of a profile.
pub struct Share<'a> {
    pub site: Site,
    pub weight: Weight,
    pub stack_count: usize,
    pub heaviest_stack: StackId,
    pub heaviest_bytes: u64,
    /// What the memory is for, if all the site's stacks agree.
    pub class: Option<&'a str>,
}

impl Profile {
    pub fn add(&mut self, stack: StackId, weight: Weight, class: impl FnOnce() -> Option<String>) {
        self.total += weight;
        self.by_stack.entry(stack).or_insert_with(|| (Weight::default(), class())).0 += weight;
    }

    /// Heaviest first.
    pub fn sites(&self, stacks: &Stacks) -> Vec<Share<'_>> {
        let mut entries: Vec<_> = self.by_stack.iter().filter(|(_, (weight, _))| weight.samples > 0).collect();
        entries.sort_unstable_by_key(|&(stack, (weight, _))| (Reverse(weight.bytes), stack));
        let mut shares = HashMap::<Site, Share>::default();
        for (&stack, (weight, class)) in entries {
            let (site, class) = (stacks.site(stack), class.as_deref());
            let first = Share {
                site,
                weight: Weight::default(),
                stack_count: 0,
                heaviest_stack: stack,
                heaviest_bytes: weight.bytes,
                class,
            };
            let share = shares.entry(site).or_insert(first);
            share.weight += *weight;
            share.stack_count += 1;
            share.class = share.class.filter(|_| share.class == class);
        }
        let mut shares: Vec<_> = shares.into_values().collect();
        shares.sort_unstable_by_key(|share| (Reverse(share.weight.bytes), share.site));
        shares
    }
}
