//! Histograms of the system's latency.

use anyhow::Result;

use crate::decision::{RunResults, Unit};
use crate::report::ranking::coarse_time;
use crate::stats::Ranked;
use crate::store::Store;

const BINS: usize = 40;
/// The clock's step, which also keeps the logarithm finite.
const FASTEST_MS: f64 = 0.001;

/// Histograms on one logarithmic axis.
pub struct Latencies {
    pub sides: Vec<Histogram>,
    /// The axis labels at the left, in the middle and at the right.
    pub ticks: [String; 3],
}

/// The latencies of one run.
pub struct Histogram {
    pub name: &'static str,
    pub summary: String,
    pub bins: Vec<Bin>,
}

/// One bar of a histogram. `left` and `height` are percentages.
pub struct Bin {
    pub left: f64,
    pub height: f64,
    pub words: String,
}

impl Latencies {
    /// Builds a histogram for the run and for any baseline. Returns `None` if no call was answered.
    /// Without `with_content` there is only a rounded median, since a bar may be one case.
    pub fn of(store: &Store, results: &RunResults, with_content: bool) -> Result<Option<Self>> {
        let runs = match &results.baseline {
            Some(baseline) => vec![("Candidate", &results.run), ("Baseline", &baseline.run)],
            None => vec![("This run", &results.run)],
        };
        let sides = runs
            .into_iter()
            .filter(|(_, run)| !run.manifest.is_recorded)
            .map(|(name, run)| Ok((name, store.latencies_ms(run)?)));
        let mut sides: Vec<(&str, Vec<f64>)> = sides.collect::<Result<_>>()?;
        sides.retain(|(_, times)| !times.is_empty());
        let logs =
            || sides.iter().flat_map(|(_, times)| times).map(|time| time.max(FASTEST_MS).ln());
        let Some((least, most)) = logs().reduce(f64::min).zip(logs().reduce(f64::max)) else {
            return Ok(None);
        };
        if !with_content {
            let median = |(name, times): &(&'static str, Vec<f64>)| Histogram {
                name,
                summary: format!(
                    "median {}, of {} answered",
                    coarse_time(Ranked::nearest(times, 0.5).unwrap_or_default()),
                    times.len()
                ),
                bins: Vec::new(),
            };
            return Ok(Some(Self {
                sides: sides.iter().map(median).collect(),
                ticks: Default::default(),
            }));
        }
        let step = (most - least).max(0.1) / BINS as f64;
        let time = |milliseconds| Unit::Number(" ms").estimate(milliseconds);
        let edge = |bin: usize| time((least + step * bin as f64).exp());

        let histogram = |(name, times): &(&'static str, Vec<f64>)| {
            let mut counts = [0_u64; BINS];
            for time in times {
                counts[(((time.max(FASTEST_MS).ln() - least) / step) as usize).min(BINS - 1)] += 1;
            }
            let tallest = counts.into_iter().max().unwrap_or(1) as f64;
            let bin = |(index, count): (usize, u64)| Bin {
                left: index as f64 * 100.0 / BINS as f64,
                // A single slow call must still show.
                height: (count as f64 / tallest * 100.0).round().max(2.0),
                words: format!("{count} from {} to {}", edge(index), edge(index + 1)),
            };
            let [median, high, slowest] = [0.5, 0.95, 1.0]
                .map(|share| time(Ranked::nearest(times, share).unwrap_or_default()));
            Histogram {
                name,
                summary: format!(
                    "median {median}, p95 {high}, slowest {slowest}, of {} answered",
                    times.len()
                ),
                bins: counts
                    .into_iter()
                    .enumerate()
                    .filter(|(_, count)| *count > 0)
                    .map(bin)
                    .collect(),
            }
        };
        Ok(Some(Self {
            sides: sides.iter().map(histogram).collect(),
            ticks: [0, BINS / 2, BINS].map(edge),
        }))
    }
}
