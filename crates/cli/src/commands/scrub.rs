use std::collections::BTreeMap;
use std::path::PathBuf;

use tailcone_view::Plain;

use super::Outcome;
use super::reading::{Filters, open, replace_output, show_progress};

/// Copy a recording without some of its events, and without all that only those refer to
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tailcone scrub --exclude-events InitialEnvironmentVariable,SystemProcess recording.jfr"
)]
pub struct Scrub {
    /// The recording
    input: PathBuf,
    /// The copy, which is replaced [default: NAME-scrubbed.jfr beside the recording]
    output: Option<PathBuf>,
    /// The same, as other commands take it
    #[arg(short = 'o', long = "output", value_name = "OUTPUT", conflicts_with = "output")]
    named_output: Option<PathBuf>,
    #[command(flatten)]
    filters: Filters,
}

impl Scrub {
    pub fn execute(self) -> Outcome {
        let mut recording = open(std::slice::from_ref(&self.input))?;
        show_progress(&mut recording);
        let stem = self.input.file_stem().unwrap_or_default().to_string_lossy();
        let output = self
            .output
            .or(self.named_output)
            .unwrap_or_else(|| self.input.with_file_name(format!("{stem}-scrubbed.jfr")));
        let (filter, mut removed) = (self.filters.filter(&recording)?, BTreeMap::new());
        replace_output(&output, std::slice::from_ref(&self.input), |mut out| {
            tailcone_view::scrub(&recording, &filter, &mut out).map(|counts| removed = counts)
        })?;
        removed.retain(|_, (removed, _)| *removed > 0);
        if output == std::path::Path::new("-") {
            return Ok(0);
        }
        println!("Scrubbed recording file written to:\n{}", output.canonicalize()?.display());
        println!("{}", if removed.is_empty() { "No events removed." } else { "Removed events:" });
        let rows: Vec<_> = removed
            .iter()
            .map(|(name, (removed, all))| (Plain(name).to_string(), format!("{removed}/{all}")))
            .collect();
        let (names, shares) =
            rows.iter().fold((0, 0), |(names, shares), row| (row.0.len().clamp(names, 200), row.1.len().max(shares)));
        rows.iter().for_each(|(name, share)| println!("{name:names$} {share:>shares$}"));
        Ok(0)
    }
}
