//! The tail probability behind the interval of Gaffke (2005): the chance that a sum of `u * E` is
//! at most 0, for independent unit exponentials `E`. Each term is a `u` and how often it occurs.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

/// Smaller chances are rounded to 0, since arithmetic on subnormal floats is slow.
const NEGLIGIBLE: f64 = 1e-290;

/// Computes the tail probability exactly, by the recursion of Varsi (1973). The time grows with the
/// square of the number of terms.
pub fn exact_tail(terms: &[(f64, f64)]) -> f64 {
    let each = || terms.iter().flat_map(|&(term, times)| std::iter::repeat_n(term, times as usize));
    let positive: Vec<f64> = each().filter(|term| *term > 0.0).collect();
    let negative: Vec<f64> = each().rev().filter(|term| *term < 0.0).collect();
    // Entry 0 is the table's edge. The table is filled one diagonal at a time: the cells of a diagonal do not
    // depend on each other, so the processor computes several at once.
    let mut chances = vec![0.0; positive.len() + 1];
    chances[0] = 1.0;
    let mut next = chances.clone();
    for diagonal in 1..positive.len() + negative.len() {
        let (start, end) = (diagonal.saturating_sub(negative.len()), diagonal.min(positive.len()));
        let terms = positive[start..end].iter().zip(&negative[negative.len() + start - diagonal..]);
        let neighbours = chances[start..].iter().zip(&chances[start + 1..]);
        for ((chance, (positive, negative)), (before, above)) in
            next[start + 1..].iter_mut().zip(terms).zip(neighbours)
        {
            let weight = positive / (positive - negative);
            let sum = weight * above + (1.0 - weight) * before;
            *chance = if sum < NEGLIGIBLE { 0.0 } else { sum };
        }
        std::mem::swap(&mut chances, &mut next);
    }
    chances[positive.len()]
}

/// Approximates the tail probability by the saddlepoint formula of Lugannani and Rice (1980). A
/// term's count may be a fraction. A chance of a half or more may be returned as a half, since only
/// small chances matter.
pub fn approximate_tail(terms: &[(f64, f64)]) -> f64 {
    let least = terms.iter().map(|&(term, _)| term).fold(0.0, f64::min);
    let sum =
        |of: &dyn Fn(f64) -> f64| terms.iter().map(|&(term, times)| times * of(term)).sum::<f64>();
    if terms.iter().all(|&(term, _)| term <= 0.0) {
        return 1.0;
    } else if least == 0.0 {
        return 0.0;
    } else if sum(&|term| term) <= 0.0 {
        return 0.5;
    }
    let (point, curvature) = saddlepoint(terms, 1.0 / least);
    let distance = -(2.0 * sum(&|term| (-point * term).ln_1p()).max(0.0)).sqrt();
    if distance > -0.001 {
        return 0.5;
    }
    let normal = Normal::standard();
    normal.cdf(distance)
        + normal.pdf(distance) * (1.0 / distance - 1.0 / (point * curvature.sqrt()))
}

/// The root between `pole` and 0 of the cumulant function's slope, and the curvature there.
/// Newton's method is kept inside a bracket: bisection alone is too slow on a million terms.
fn saddlepoint(terms: &[(f64, f64)], pole: f64) -> (f64, f64) {
    let (mut low, mut high, mut point, mut curvature) = (pole, 0.0, 0.0, 0.0);
    for _ in 0..200 {
        let mut slope = 0.0;
        curvature = 0.0;
        for &(term, times) in terms {
            let tilted = term / (1.0 - point * term);
            slope += times * tilted;
            curvature += times * tilted * tilted;
        }
        let step = slope / curvature;
        // Measure the step in standard deviations: the raw step is also small near the pole.
        if step.abs() * curvature.sqrt() < 1e-9 {
            break;
        }
        *(if slope > 0.0 { &mut high } else { &mut low }) = point;
        point = Some(point - step)
            .filter(|next| low < *next && *next < high)
            .unwrap_or(low.midpoint(high));
    }
    (point, curvature)
}
