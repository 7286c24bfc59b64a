use tailcone_view::{QueryError, Request, Style};

use super::Outcome;
use super::reading::{Input, TableStyle};

fn after_help() -> String {
    format!(
        "Views:\n  {}\n\nExamples:\n  tailcone view gc-pauses recording.jfr\n  \
         tailcone view FileRead --where 'duration>1ms' --group-by path --select 'count,sum(bytesRead),p99(duration)' recording.jfr",
        tailcone_view::view_names().chunks(3).map(|names| names.join(", ")).collect::<Vec<_>>().join(",\n  ")
    )
}

/// Show a table: a named view, or your own over any event type
#[derive(clap::Args)]
#[command(after_help = after_help())]
pub struct View {
    /// A view, or an event type
    name: String,
    /// Only events that pass, such as 'duration>20ms' or 'path=/etc/*'; may be repeated
    #[arg(long = "where", value_name = "TEST")]
    tests: Vec<String>,
    /// A row for each value of these, such as eventThread or stackTrace.topFrame
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    group_by: Vec<String>,
    /// Fields, count, or sum, share, avg, min, max, range, median, p99, unique, first or last of a field: sum(size)
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    select: Vec<String>,
    /// The column to sort by, after a - for the largest first
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    sort: Option<String>,
    /// The most rows
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    style: TableStyle,
    #[command(flatten)]
    input: Input,
}

impl View {
    pub fn execute(self) -> Outcome {
        let request = Request {
            name: self.name,
            tests: self.tests,
            groups: self.group_by,
            columns: self.select,
            order: self.sort,
            limit: self.limit,
        };
        self.input.read(false, |recording, filter, out| {
            let table = tailcone_view::query(recording, filter, &request)?;
            if let (Style::Text { .. }, Some(advice)) = (self.style.style(), &table.advice) {
                eprintln!("tailcone: {advice}");
            }
            table.write(self.style.style(), out).map_err(|error| QueryError::Read(error.into()))
        })
    }
}
