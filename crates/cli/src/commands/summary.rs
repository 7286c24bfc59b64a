use super::Outcome;
use super::reading::Input;

/// Count a recording's events by type
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailcone summary recording.jfr")]
pub struct Summary {
    #[command(flatten)]
    input: Input,
}

impl Summary {
    pub fn execute(self) -> Outcome {
        self.input.read(false, |recording, filter, out| tailcone_view::summarize(recording, filter, out))
    }
}
