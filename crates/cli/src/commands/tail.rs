use std::io::Write;

use tailcone::live::Live;
use tailcone_view::{Layout, Plain};

use super::reading::Filters;
use super::{Failure, Outcome};

/// Print a running process's events as they happen, until it ends
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailcone tail 4242 --events 'shop.*,JavaMonitorEnter,Log'")]
pub struct Tail {
    /// The process; the main program of a run stands for its children too
    #[arg(value_parser = super::pid)]
    pid: u32,
    /// As one JSON object on each line
    #[arg(long, visible_alias = "json")]
    jsonl: bool,
    /// The most frames of each stack [default: 1, or 5 in JSON]
    #[arg(long, value_name = "N")]
    stack_depth: Option<usize>,
    #[command(flatten)]
    filters: Filters,
}

impl Tail {
    pub fn execute(self) -> Outcome {
        let (live, mut filter) = (Live::find(self.pid)?, None);
        let (pid, (layout, depth)) = (live.pid(), if self.jsonl { (Layout::JsonLines, 5) } else { (Layout::Lines, 1) });
        live.follow(|news| {
            let filter = match &mut filter {
                Some(filter) => filter,
                None => filter.insert(self.filters.filter(news)?),
            };
            // The filters must not hide that events are missing.
            for notice in tailcone_view::notices(news)? {
                eprintln!("tailcone: {}", Plain(&notice));
            }
            tailcone_view::print(
                news,
                filter,
                layout,
                self.stack_depth.unwrap_or(depth),
                &mut std::io::stdout().lock(),
            )?;
            Ok::<_, Failure>(std::io::stdout().flush()?)
        })?;
        eprintln!("tailcone: process {pid} has ended");
        Ok(0)
    }
}
