//! A logger for the `log` crate.

use ::log::{Level, LevelFilter, Metadata, Record, SetLoggerError};
use tailcone_core::{Log, MESSAGES};

/// A ring of their own, so that chatter does not push out warnings.
static DETAIL: Log = Log::new("Debug messages");

/// Keeps the `log` crate's latest records for recordings and crash reports, including those too detailed to print.
///
/// Records from `info` up go to the log "Messages", and the others to "Debug messages". Each is also passed on to the
/// program's own logger, if that wants it.
///
/// ```no_run
/// # let printing_logger = log::logger();
/// tailcone::start()?;
/// tailcone::LogBridge::new(log::LevelFilter::Debug).in_front_of(printing_logger).install()?;
/// log::debug!("not printed, but in the crash report");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct LogBridge {
    level: LevelFilter,
    next: Option<Box<dyn ::log::Log>>,
}

impl LogBridge {
    /// Keeps records up to `level`. No logger sees more detailed ones.
    pub fn new(level: LevelFilter) -> Self {
        Self { level, next: None }
    }

    /// Passes records on to `logger`.
    #[must_use]
    pub fn in_front_of(self, logger: impl ::log::Log + 'static) -> Self {
        Self { next: Some(Box::new(logger)), ..self }
    }

    /// Makes it the global logger.
    ///
    /// # Errors
    /// If there is one already.
    pub fn install(self) -> Result<(), SetLoggerError> {
        let level = self.level;
        ::log::set_boxed_logger(Box::new(self)).map(|()| ::log::set_max_level(level))
    }
}

impl ::log::Log for LogBridge {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= self.level
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let ring = if record.level() <= Level::Info { &MESSAGES } else { &DETAIL };
            tailcone_core::log!(ring, "{} {}: {}", record.level(), record.target(), record.args());
        }
        self.next.iter().filter(|next| next.enabled(record.metadata())).for_each(|next| next.log(record));
    }

    fn flush(&self) {
        self.next.iter().for_each(|next| next.flush());
    }
}
