//! Repeated measurements, and the table that shows them.

use std::process::{Command, Output, Stdio};
use std::sync::Mutex;

/// The results of one measurement, in the order in which they were taken.
#[derive(Clone, Default)]
pub struct Figures(pub Vec<f64>);

impl Figures {
    pub fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted.get((share * (sorted.len() as f64 - 1.0)).round() as usize).copied().unwrap_or(f64::NAN)
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// Compares each result with the other's of the same round, so that a drifting machine cancels out.
    pub fn paired(&self, other: &Self, compare: fn(f64, f64) -> f64) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(&this, &other)| compare(this, other)).collect())
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.paired(other, |this, other| this - other)
    }

    pub fn over(&self, other: &Self) -> Self {
        self.paired(other, |this, other| this / other)
    }
}

/// Runs each contender in turn, round after round. `None` is a run that failed or was left out.
pub fn rounds<T, const N: usize>(
    count: usize,
    contenders: [T; N],
    mut measure: impl FnMut(&T, usize) -> Option<f64>,
) -> [Figures; N] {
    let mut figures = [(); N].map(|()| Figures::default());
    for round in 0..count {
        // Each takes its turn at being first.
        for index in (0..N).map(|index| (index + round) % N) {
            figures[index].0.extend(measure(&contenders[index], round));
        }
    }
    figures
}

/// Runs two commands at once, round after round, and gives the second's figure over the first's. `check` sees each of its outputs.
///
/// Both must keep to one processor and print their CPU time. They then take turns every few milliseconds, so that whatever slows
/// the machine slows both, and a difference of 1% shows.
pub fn side_by_side(mut commands: [Command; 2], mut check: impl FnMut(Output)) -> Figures {
    let round = |round: usize| {
        let mut start =
            |index: usize| (index, commands[index].stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
        let mut children = [start(round % 2), start(1 - round % 2)];
        children.sort_by_key(|&(index, _)| index);
        let outputs = children.map(|(_, child)| child.wait_with_output().unwrap());
        let [base, other] = outputs.each_ref().map(|output| figure_in(&String::from_utf8_lossy(&output.stdout)));
        let [_, output] = outputs;
        check(output);
        Some(other? / base?)
    };
    Figures((0..15).filter_map(round).collect())
}

/// The number after `label` in a program's output.
pub fn labelled(stdout: &str, label: &str) -> Option<f64> {
    stdout.lines().find_map(|line| line.strip_prefix(label)?.trim().parse().ok())
}

pub fn figure_in(stdout: &str) -> Option<f64> {
    labelled(stdout, "figure")
}

pub fn figure_of(command: &mut Command) -> Option<f64> {
    figure_in(&String::from_utf8_lossy(&command.output().ok()?.stdout))
}

/// The latest heading, and each row so far that has missed its target.
static MISSES: Mutex<(String, Vec<String>)> = Mutex::new((String::new(), Vec::new()));

pub fn begin_table() {
    println!("{:<58}{:>10}  {:<22}target", "", "median", "quartiles");
}

pub fn heading(text: &str) {
    println!("\n{text}");
    MISSES.lock().unwrap().0 = text.into();
}

pub fn end_table() {
    let (_, misses) = &*MISSES.lock().unwrap();
    println!("\nTargets missed: {}", misses.len());
    misses.iter().for_each(|miss| println!("  {miss}"));
}

/// A target for a median.
#[derive(Clone, Copy)]
pub enum Target {
    None,
    AtMost(f64),
    AtLeast(f64),
}

pub fn row(label: &str, figures: &Figures, target: Target) {
    if figures.0.is_empty() {
        return println!("  {label:<56}{:>10}", "failed");
    }
    let (median, verdict) = (figures.median(), |is_met| if is_met { "met" } else { "MISSED" });
    let target = match target {
        Target::None => String::new(),
        Target::AtMost(limit) => format!("at most {limit}: {}", verdict(median <= limit)),
        Target::AtLeast(limit) => format!("at least {limit}: {}", verdict(median >= limit)),
    };
    if target.ends_with("MISSED") {
        let (heading, misses) = &mut *MISSES.lock().unwrap();
        misses.push(format!("{heading}: {label}"));
    }
    let decimals = if median.abs() < 2.0 {
        3
    } else if median.abs() < 100.0 {
        2
    } else {
        0
    };
    let spread = format!("{:.decimals$} to {:.decimals$}", figures.quantile(0.25), figures.quantile(0.75));
    println!("  {label:<56}{median:>10.decimals$}  {spread:<22}{target}");
}
