//! Time and memory by release, as bars for the HTML page.

use anyhow::Result;
use serde::Serialize;

use crate::model::evidence::series::Series;
use crate::model::limits::MIB;
use crate::model::probe::claims::Claims;
use crate::model::trial::outcome::{Outcome, Reason};
use crate::report::load::Load;

#[derive(Serialize)]
pub struct Plot {
    title: String,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    release: String,
    outcome: Outcome,
    label: String,
    /// Of the longest.
    percent: f64,
}

struct Measure {
    /// Its name under `run`.
    key: &'static str,
    /// A symptom at this limit is about it too.
    limit: Reason,
    title: &'static str,
    unit: &'static str,
    value: fn((f64, u64)) -> f64,
}

const MEASURES: [Measure; 2] = [
    Measure {
        key: "cpu_seconds",
        limit: Reason::Timeout,
        title: "CPU time",
        unit: "s",
        value: |(seconds, _)| seconds,
    },
    Measure {
        key: "peak_memory",
        limit: Reason::OutOfMemory,
        title: "Peak memory",
        unit: "MiB",
        value: |(_, bytes)| bytes as f64 / MIB as f64,
    },
];

impl Measure {
    fn is_read_by(&self, claims: &Claims) -> bool {
        let mut cel = claims.deciding_cel().chain(claims.workaround.as_deref());
        claims.is_symptom(self.limit) || cel.any(|claim| claim.contains(self.key))
    }

    fn bars(&self, series: &Series, load: Load) -> Result<Vec<Bar>> {
        let mut measured = Vec::new();
        for (version, cell) in &series.cells {
            if let Some(usage) = load(&cell.summary)?.usage() {
                measured.push((version, cell.outcome(), (self.value)(usage)));
            }
        }
        let longest = measured
            .iter()
            .map(|(_, _, value)| *value)
            .fold(f64::EPSILON, f64::max);
        let mut bars = Vec::new();
        for (version, outcome, value) in measured {
            bars.push(Bar {
                release: version.to_string(),
                outcome,
                label: format!("{value:.2} {}", self.unit),
                percent: (1000.0 * value / longest).round() / 10.0,
            });
        }
        Ok(bars)
    }
}

/// One for each measure that a claim reads.
pub fn plots(series: &Series, load: Load) -> Result<Vec<Plot>> {
    let Some(first) = series.cells.values().next().map(|cell| &cell.summary) else {
        return Ok(Vec::new());
    };
    let mut plots = Vec::new();
    for measure in MEASURES
        .iter()
        .filter(|measure| measure.is_read_by(&first.inputs.claims))
    {
        plots.push(Plot {
            title: format!("{} by release, on Python {}", measure.title, first.python),
            bars: measure.bars(series, load)?,
        });
    }
    Ok(plots)
}
