use tailcone_view::{Plain, Span};

use super::Outcome;

/// List your processes that are being recorded
#[derive(clap::Args)]
#[command(
    after_help = "LOST counts events that found no room, or were overwritten before a keeper saved them.\n\nExample:\n  tailcone ps"
)]
pub struct Ps;

impl Ps {
    pub fn execute(self) -> Outcome {
        let listed = tailcone::live::list();
        if listed.is_empty() {
            eprintln!(
                "tailcone: none of your processes is being recorded; `tailcone recover` finds any that were killed"
            );
            return Ok(0);
        }
        let rows = listed.iter().map(|process| {
            let (keeper, uptime) =
                (if process.has_keeper { "yes" } else { "no" }, Span(process.uptime.as_nanos() as i64));
            let [name, output] =
                [&process.name, &*process.output.to_string_lossy()].map(|text| Plain(text).to_string());
            [
                process.pid.to_string(),
                name,
                process.state.into(),
                uptime.to_string(),
                keeper.into(),
                process.lost_events.to_string(),
                output,
            ]
        });
        let rows: Vec<_> =
            std::iter::once(["PID", "NAME", "STATE", "UP", "KEEPER", "LOST", "OUTPUT"].map(String::from))
                .chain(rows)
                .collect();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: [usize; 7] = std::array::from_fn(width);
        for row in &rows {
            println!(
                "{}",
                row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>().trim_end()
            );
        }
        Ok(0)
    }
}
