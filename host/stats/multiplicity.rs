//! Corrections for testing many claims at once.

/// Returns which of `count` claims are significant by the method of Holm (1979). `holds` tests one
/// claim at a given share of the error.
///
/// Dropping all that hold at `1 / remaining`, until none does, is the same as stepping through them
/// in the order of their p-values, and needs no p-value.
pub fn holm(count: usize, holds: impl Fn(usize, f64) -> bool) -> Vec<bool> {
    let mut stands = vec![false; count];
    loop {
        let open: Vec<usize> = (0..count).filter(|&claim| !stands[claim]).collect();
        let share = 1.0 / open.len() as f64;
        let mut shown = open.into_iter().filter(|&claim| holds(claim, share)).peekable();
        if shown.peek().is_none() {
            return stands;
        }
        shown.for_each(|claim| stands[claim] = true);
    }
}

/// Returns which p-values are significant at a false discovery rate of at most `rate`, however the
/// tests depend on each other (Benjamini and Yekutieli, 2001).
pub fn benjamini_yekutieli(p_values: &[f64], rate: f64) -> Vec<bool> {
    let mut sorted = p_values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let harmonic: f64 = (1..=sorted.len()).map(|rank| 1.0 / rank as f64).sum();
    let step = rate / (sorted.len() as f64 * harmonic);
    let last_marked =
        (1..).zip(sorted).filter(|&(rank, p_value)| p_value <= f64::from(rank) * step).last();
    p_values.iter().map(|p_value| last_marked.is_some_and(|(_, most)| *p_value <= most)).collect()
}
