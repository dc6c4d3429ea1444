//! A sequential test of a mean by betting, after Waudby-Smith and Ramdas (2024).

const BETS: usize = 20;

/// The capital, starting from 1, of a bettor who bets that values are above a given mean. If the
/// true mean is no higher, the chance that it ever reaches `1 / error` is at most `error` (Ville's
/// inequality).
#[derive(Clone)]
pub struct Capital {
    mean: f64,
    lowest: f64,
    /// The logarithm of the winnings, for each share that is staked.
    winnings: [f64; BETS],
}

impl Capital {
    /// Starts betting against `mean`, which must be above `lowest`, the least possible value.
    pub fn against(mean: f64, lowest: f64) -> Self {
        Self { mean, lowest, winnings: [0.0; BETS] }
    }

    pub fn add(&mut self, value: f64, times: u64) {
        let gain = (value - self.mean) / (self.mean - self.lowest);
        for (index, winnings) in self.winnings.iter_mut().enumerate() {
            let stake = (index + 1) as f64 / (BETS + 1) as f64;
            *winnings += times as f64 * (stake * gain).ln_1p();
        }
    }

    /// Whether the capital has reached `1 / error`, which shows that the true mean is higher.
    pub fn rejects(&self, error: f64) -> bool {
        // A term that overflows is far past any target, and compares as such.
        self.winnings.iter().map(|winnings| winnings.exp()).sum::<f64>() / BETS as f64
            >= 1.0 / error
    }
}
