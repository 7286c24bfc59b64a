use std::io::Write;
use std::path::PathBuf;

use tailcone_view::{ProfileKind, Profiles, Style};

use super::reading::{Filters, TableStyle, failure, open, profile_parser, unreadable, write_output};
use super::{Failure, Outcome};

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
        let open = |file| {
            open(std::slice::from_ref(file))
                .and_then(|recording| Ok::<_, Failure>((self.filters.filter(&recording)?, recording)))
        };
        let sides = [open(&files[0])?, open(&files[1])?];
        // One side may well have no samples, as when a lock has only now become contended.
        let choose =
            |side: usize| Profiles::choose(&sides[side].1, &sides[side].0, self.profile).map(|chosen| (side, chosen));
        let (side, (chosen, kind)) = choose(1).or_else(|error| {
            choose(0).map_err(|_| failure(format!("cannot compare with {}: {error}", files[1].display())))
        })?;
        let other = Profiles::one(&sides[1 - side].1, &sides[1 - side].0, kind)
            .map_err(|error| unreadable(&files[1 - side], error))?;
        if !other.has_time() {
            return Err(failure(format!("the range of time leaves nothing of {}", files[1 - side].display())));
        }
        if let Some(lack) = other.lack(kind) {
            eprintln!(
                "tailcone: {} has {lack}; if it was not being recorded there, the comparison means nothing",
                files[1 - side].display()
            );
        }
        let diff =
            tailcone_view::Diff::new(kind, if side == 1 { [other, chosen] } else { [chosen, other] }, self.totals);
        if let Some(page) = &self.html {
            write_output(page, &files, |out| {
                tailcone_view::write_diff_page(&diff, [&files[0].to_string_lossy(), &files[1].to_string_lossy()], out)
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
