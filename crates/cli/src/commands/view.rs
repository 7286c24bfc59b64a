use tailcone_view::{QueryError, Request, Style};

use super::Outcome;
use super::reading::Input;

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
    /// The table's width [default: the terminal's, or else unlimited]
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// Where text that does not fit is cut
    #[arg(long, default_value = "end", value_parser = ["beginning", "end"])]
    truncate: String,
    /// As JSON, with bytes and nanoseconds in full
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// As CSV, with the same
    #[arg(long)]
    csv: bool,
    #[command(flatten)]
    input: Input,
}

impl View {
    pub fn execute(self) -> Outcome {
        let terminal = terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into());
        let text = Style::Text { width: self.width.or(terminal), cuts_start: self.truncate == "beginning" };
        let style = if self.json {
            Style::Json
        } else if self.csv {
            Style::Csv
        } else {
            text
        };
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
            table.write(style, out).map_err(|error| QueryError::Read(error.into()))
        })
    }
}
