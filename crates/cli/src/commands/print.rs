use tailcone_view::Layout;

use super::Outcome;
use super::reading::Input;

/// Print a recording's events
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailcone print --events CPULoad,GarbageCollection --from -1m recording.jfr")]
pub struct Print {
    /// As one JSON document
    #[arg(long, group = "layout")]
    json: bool,
    /// As one JSON object on each line
    #[arg(long, group = "layout")]
    jsonl: bool,
    /// As XML
    #[arg(long, group = "layout")]
    xml: bool,
    /// With numbers and times in full
    #[arg(long, group = "layout")]
    exact: bool,
    /// The most frames of each stack
    #[arg(long, value_name = "N", default_value_t = 5)]
    stack_depth: usize,
    #[command(flatten)]
    input: Input,
}

impl Print {
    pub fn execute(self) -> Outcome {
        let layouts = [
            (self.json, Layout::Json),
            (self.jsonl, Layout::JsonLines),
            (self.xml, Layout::Xml),
            (self.exact, Layout::Exact),
        ];
        let layout = layouts.into_iter().find(|&(is_chosen, _)| is_chosen).map_or(Layout::Text, |(_, layout)| layout);
        self.input
            .read(true, |recording, filter, out| tailcone_view::print(recording, filter, layout, self.stack_depth, out))
    }
}
