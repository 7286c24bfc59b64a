use std::io::Write;
use std::path::PathBuf;

use tailcone_view::{Plain, ProfileKind, Side, Style};

use super::Outcome;
use super::reading::{Filters, TableStyle, open, profile_parser, write_output};

/// Apart from 1, for a failure, and 2, for a mistake on the command line.
const GROWTH_STATUS: i32 = 3;

/// Show which sites grew or shrank between two recordings, by more than chance
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tailcone diff monday.jfr friday.jfr --profile live --html change.html\n  \
                        tailcone diff main.jfr branch.jfr --totals --threshold 10%")]
pub struct Diff {
    /// The recording to compare with
    before: PathBuf,
    /// The later one
    after: PathBuf,
    /// What to compare [default: the first of these that AFTER has]
    #[arg(long, value_parser = profile_parser())]
    profile: Option<ProfileKind>,
    /// Compare totals and not rates, for runs that do the same work
    #[arg(long)]
    totals: bool,
    /// Exit with status 3 if a site or the total grew by more than this share of the total before
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    threshold: Option<f64>,
    /// Also write a page with a differential flame graph
    #[arg(long, value_name = "PAGE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    style: TableStyle,
    #[command(flatten)]
    filters: Filters,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse::<f64>().ok().filter(|percent| *percent >= 0.0);
    percent.map(|percent| percent / 100.0).ok_or("expected a share such as 10%")
}

impl Diff {
    pub fn execute(self) -> Outcome {
        let files = [self.before, self.after];
        let [before, after] = files.each_ref().map(|file| open(std::slice::from_ref(file)));
        let recordings = [before?, after?];
        let [before, after] = [0, 1].map(|index| {
            let (name, recording) = (files[index].display().to_string(), &recordings[index]);
            self.filters.filter(recording).map(|filter| Side { name, recording, filter })
        });
        let sides = [before?, after?];
        let (diff, warnings) = tailcone_view::Diff::of(&sides, self.profile, self.totals)?;
        warnings.iter().for_each(|warning| eprintln!("tailcone: {}", Plain(warning)));
        if let Some(page) = &self.html {
            write_output(page, &files, |out| {
                tailcone_view::write_diff_page(&diff, [&sides[0].name, &sides[1].name], out)
            })?;
        }
        let (style, mut out) = (self.style.style(), std::io::stdout().lock());
        diff.table().write(style, &mut out)?;
        if matches!(style, Style::Text { .. }) {
            writeln!(out, "\n{}", diff.remark())?;
        }
        Ok(if self.threshold.is_some_and(|threshold| diff.worst_growth() > threshold) { GROWTH_STATUS } else { 0 })
    }
}
