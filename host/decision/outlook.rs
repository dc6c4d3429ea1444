//! What it would take to decide a rule whose interval contains its threshold.

use super::correction::{Help, Remedy};
use super::{Evidence, Metric, Requirement, Side};
use crate::evidence::count_of;
use crate::stats::{Sizing, Upward, error_per_side};

pub(super) enum Outlook {
    /// The missing cases alone could decide it, or decide which way it leans.
    RerunMissing,
    /// The rule leans towards PASS, for which all of `sizings` must succeed. With `total` cases it
    /// would pass about half the time.
    Passing { sizings: Vec<Sizing>, total: u64 },
    /// The rule leans towards FAIL.
    Failing(Sizing),
    /// The interval is widened for a judge's errors, so labels may help as well as cases.
    Judged(Remedy),
    /// No number of cases can be given. The text says why, and what to do next.
    Unsized(&'static str),
}

const TOO_CLOSE: &str = "the estimate is too close to the threshold for any practical number of cases to decide it; improve the system or move the threshold";
const UNREACHABLE: &str = "no sample can show that a value is perfect; move the threshold, or count failures with `max_failures`";
const GROUPED: &str = "the interval is too wide, and with groups its width depends on their sizes, so no number is given; add cases from new groups";
const OTHER_METHOD: &str = "the interval is too wide, and only the default `difference_method` can be sized; remove that key, or add cases";

impl Outlook {
    pub(super) fn of(requirement: Requirement, metric: &Metric, confidence: f64) -> Self {
        if let Some((corrected, judged)) =
            metric.corrected.zip(metric.evidence.interval(confidence))
            && !matches!(requirement, Requirement::MaxFailures(_))
        {
            return match corrected.remedy(requirement, judged, metric.n_eligible, confidence) {
                Remedy { helps_more: Help::Neither, .. } if metric.n_missing > 0 => {
                    Self::RerunMissing
                }
                remedy => Self::Judged(remedy),
            };
        }
        let claims = |sides: &mut dyn Iterator<Item = Side>| {
            sides.map(|side| metric.evidence.upward(side)).collect::<Option<Vec<Upward>>>()
        };
        let sides = requirement.sides();
        let (Some(for_it), Some(against_it)) = (
            claims(&mut sides.iter().copied()),
            claims(&mut sides.iter().map(|side| side.opposite())),
        ) else {
            return Self::Unsized(if let Evidence::Groups(..) = metric.evidence {
                GROUPED
            } else {
                OTHER_METHOD
            });
        };
        let at_best =
            |claim: &Upward| claim.sample.most.tail(claim.threshold) <= error_per_side(confidence);
        if metric.n_missing > 0 && (for_it.iter().all(at_best) || against_it.iter().any(at_best)) {
            return Self::RerunMissing;
        }

        // Missing cases count against whichever side is being sized.
        let passing: Option<Vec<Sizing>> =
            for_it.iter().map(|claim| claim.sizing(confidence)).collect();
        if let Some(sizings) = passing {
            let totals =
                sizings.iter().map(|sizing| sizing.even_odds(metric.n_eligible, sizings.len()));
            return match totals
                .collect::<Option<Vec<u64>>>()
                .and_then(|totals| totals.into_iter().max())
            {
                Some(total) => Self::Passing { sizings, total },
                None => Self::Unsized(TOO_CLOSE),
            };
        }
        match against_it.iter().find_map(|claim| claim.sizing(confidence)) {
            Some(sizing) => Self::Failing(sizing),
            None if for_it.iter().any(|claim| claim.threshold >= claim.sample.least.range[1]) => {
                Self::Unsized(UNREACHABLE)
            }
            None if metric.n_missing > 0 => Self::RerunMissing,
            None => Self::Unsized(TOO_CLOSE),
        }
    }

    pub(super) fn advice(&self, metric: &Metric) -> String {
        match self {
            Self::RerunMissing => format!(
                "its {} could change the outcome; fix what stopped them and run again before adding any",
                count_of(metric.n_missing, "missing case")
            ),
            Self::Passing { total, .. } => format!(
                "about {} would decide it, if the observed {} holds ({total} in total)",
                count_of(total - metric.n_eligible, "more case"),
                what_holds(metric)
            ),
            Self::Failing(_) => {
                "the estimate is on the failing side, so more cases would likely confirm a FAIL; improve the system first".into()
            }
            Self::Judged(remedy) => remedy.advice(),
Self::Unsized(reason) => (*reason).into(),
        }
    }
}

pub(super) fn what_holds(metric: &Metric) -> &'static str {
    match metric.kind {
        _ if metric.signs.is_some() => "difference",
        "BINARY_RATE" => "rate",
        _ => "distribution",
    }
}
