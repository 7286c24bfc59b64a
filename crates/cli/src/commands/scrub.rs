use std::path::PathBuf;

use tailcone_view::Plain;

use super::Outcome;
use super::reading::{Filters, failure, open, show_progress};

/// Copy a recording without some of its events, and without all that only those refer to
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tailcone scrub --exclude-events InitialEnvironmentVariable,SystemProcess recording.jfr"
)]
pub struct Scrub {
    /// The recording
    input: PathBuf,
    /// Where to write the copy [default: NAME-scrubbed.jfr beside the recording]
    output: Option<PathBuf>,
    #[command(flatten)]
    filters: Filters,
}

impl Scrub {
    pub fn execute(self) -> Outcome {
        let mut recording = open(std::slice::from_ref(&self.input))?;
        show_progress(&mut recording);
        let stem = self.input.file_stem().unwrap_or_default().to_string_lossy();
        let output = self.output.unwrap_or_else(|| self.input.with_file_name(format!("{stem}-scrubbed.jfr")));
        if output.canonicalize().is_ok_and(|output| self.input.canonicalize().is_ok_and(|input| input == output)) {
            return Err(failure(format!("the copy would replace the recording {}", output.display())));
        }
        let (filter, mut removed) = (self.filters.filter(&recording)?, Default::default());
        tailcone::output::replace(&output, |mut file| {
            tailcone_view::scrub(&recording, &filter, &mut file).map(|counts| removed = counts).map_err(Into::into)
        })?;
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
