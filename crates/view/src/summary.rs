//! What happened, in a few lines for the end of a run.

use std::fmt::{Display, Formatter, Result};

use crate::Overview;
use crate::overview::Process;
use crate::profile::Profile;
use crate::report::{Sites, verdict};
use crate::text::{Count, Plain};

const SITES: usize = 3;
const NOTICES: usize = 5;

/// What happened, in a few lines.
pub struct Summary<'a>(pub &'a Overview);

impl Summary<'_> {
    fn top_sites(&self, out: &mut Formatter, what: &str, profile: &Profile, is_estimate: bool) -> Result {
        let sites = Sites::of(self.0, profile, is_estimate, SITES, 0);
        writeln!(out, "tailcone: {} {}, most by", Plain(what), sites.amount())?;
        sites.sites.iter().try_for_each(|site| writeln!(out, "{}", Plain(&site.line())))
    }
}

impl Display for Summary<'_> {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let overview = self.0;
        let processes = (overview.processes.len() > 1)
            .then(|| format!("; {} recorded", Count(overview.processes.len() as u64, "process")));
        writeln!(out, "tailcone: {}{}", Plain(&overview.headline()), processes.unwrap_or_default())?;
        if let Some(verdict) = verdict::of(overview).filter(|_| overview.subject().is_some_and(Process::ended_badly)) {
            writeln!(out, "tailcone: {}", Plain(&verdict.text))?;
        }
        let failures = overview.failures();
        if let Some((_, (stack, _), _)) = failures.first() {
            let count = Count(failures.iter().map(|(.., failures)| failures.count).sum(), "allocation");
            let site = overview.stacks.site_name(overview.stacks.site(*stack));
            writeln!(
                out,
                "tailcone: {}{count} failed, the last in {}",
                if overview.lost_bytes > 0 { "at least " } else { "" },
                Plain(&site)
            )?;
        }
        if overview.allocations().total.samples > 0 {
            let kept = overview.details.properties.get(crate::EVENTS_KEPT);
            self.top_sites(
                out,
                &kept.map_or("allocated".into(), |kept| format!("in {kept}, allocated")),
                overview.allocations(),
                true,
            )?;
        }
        if let Some(process) = overview.holders().first() {
            let who = if overview.is_subject(process) {
                process.title()
            } else {
                format!("the largest process, {},", process.title())
            };
            match process.heap.total.samples {
                0 => writeln!(out, "tailcone: no sampled heap block was still held at the end")?,
                _ => self.top_sites(out, &format!("{who} still held"), &process.heap, true)?,
            }
            if process.mapped.total.samples > 0 {
                self.top_sites(out, &format!("{who} still had mappings of"), &process.mapped, false)?;
            }
        }
        overview.gaps().take(NOTICES).try_for_each(|gap| writeln!(out, "tailcone: note: {}", Plain(&gap)))?;
        match overview.gaps().skip(NOTICES).count() {
            0 => Ok(()),
            more => writeln!(out, "tailcone: the report has {}", Count(more as u64, "more note")),
        }
    }
}
