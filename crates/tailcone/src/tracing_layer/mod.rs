//! A layer for the `tracing` crate.

mod sites;
mod values;

use std::cell::RefCell;

use tailcone_core::{clock, process};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use sites::Sites;
use values::Values;

/// Records `tracing`'s events, and its spans as events with a duration, with their fields' own types.
///
/// A span's type is `tracing.TARGET.NAME`. An event's is `tracing.TARGET`, or the same as a span's if it has a `name:`.
/// Those are also their names in settings, such as `tracing.hyper.*#enabled=false`. A span lasts from its making to its
/// closing, and belongs to the thread that closes it.
///
/// Give it a filter of its own, and it keeps detail that other layers do not print:
///
/// ```no_run
/// use tracing_subscriber::{filter::LevelFilter, prelude::*};
///
/// tailcone::start()?;
/// tracing_subscriber::registry()
///     .with(tailcone::TracingLayer::new().with_filter(LevelFilter::DEBUG))
///     .with(tracing_subscriber::fmt::layer().with_filter(LevelFilter::INFO))
///     .init();
/// # Ok::<(), tailcone::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct TracingLayer(());

impl TracingLayer {
    /// The layer. It records nothing until the recorder has started.
    pub fn new() -> Self {
        Self(())
    }
}

#[derive(Default)]
struct Scratch {
    sites: Sites,
    values: Values,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

/// A field's `Debug` may itself emit an event, and one may come while the thread's storage is being destroyed.
#[inline]
fn with_scratch(mut work: impl FnMut(&mut Scratch)) {
    if process::is_attached()
        && SCRATCH.try_with(|scratch| scratch.try_borrow_mut().map(|mut scratch| work(&mut scratch)).is_ok())
            != Ok(true)
    {
        work(&mut Scratch::default());
    }
}

struct OpenSpan {
    start: u64,
    values: Values,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TracingLayer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        with_scratch(|Scratch { sites, values }| {
            let Some(site) = sites.enabled(event.metadata()) else { return };
            values.clear();
            event.record(values);
            if let Some(stamp) = site.event_type(values).and_then(|event_type| event_type.now()) {
                stamp.write(&values.at_level(event.metadata().level()));
            }
        });
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        with_scratch(|scratch| {
            if let Some(span) = scratch.sites.enabled(attributes.metadata()).and_then(|_| context.span(id)) {
                let mut open = OpenSpan { start: clock::ticks(), values: Values::default() };
                attributes.record(&mut open.values);
                span.extensions_mut().replace(open);
            }
        });
    }

    fn on_record(&self, id: &Id, record: &Record<'_>, context: Context<'_, S>) {
        // Taken out, so that no lock is held while the program's `Debug` runs.
        if let Some(span) = context.span(id)
            && let Some(mut open) = { span.extensions_mut().remove::<OpenSpan>() }
        {
            open.values.update(record);
            span.extensions_mut().replace(open);
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let Some(span) = context.span(&id) else { return };
        let Some(open) = span.extensions_mut().remove::<OpenSpan>() else { return };
        with_scratch(|scratch| {
            if let Some(stamp) =
                scratch.sites.enabled(span.metadata()).and_then(|site| site.event_type(&open.values)?.end(open.start))
            {
                stamp.write(&open.values.at_level(span.metadata().level()));
            }
        });
    }
}
