//! A race: systems run on the same cases in one shuffled order, and each is dropped once another is
//! shown to be better.

use crate::stats::{Capital, Span};

/// The state of a race, after the cases that every running system has finished.
pub struct Race {
    /// For each ordered pair, the bet that the first system is better than the second.
    bets: Vec<Vec<Capital>>,
    is_running: Vec<bool>,
    /// The chance of a wrong drop that each rival of the best system is allowed.
    error: f64,
    pub cases_read: usize,
}

impl Race {
    pub fn new(entrants: usize, confidence: f64) -> Self {
        Self {
            bets: vec![vec![Capital::against(0.0, -1.0); entrants]; entrants],
            is_running: vec![true; entrants],
            error: (1.0 - confidence) / (entrants - 1).max(1) as f64,
            cases_read: 0,
        }
    }

    pub fn running(&self) -> Vec<usize> {
        (0..self.is_running.len()).filter(|&system| self.is_running[system]).collect()
    }

    /// Takes out a system that cannot go on.
    pub fn withdraw(&mut self, system: usize) {
        self.is_running[system] = false;
    }

    /// Reads the next case, given each running system's merit on it. Returns each system that it
    /// drops, with the one that beat it.
    pub fn read(&mut self, merit: impl Fn(usize) -> Option<Span>) -> Vec<(usize, usize)> {
        let merits = Vec::from_iter(
            self.running().into_iter().filter_map(|system| Some((system, merit(system)?))),
        );
        let mut dropped = Vec::new();
        for &(ours, our_merit) in &merits {
            for &(theirs, their_merit) in merits.iter().filter(|(theirs, _)| *theirs != ours) {
                let lead = our_merit.minus(their_merit).least;
                if lead != 0.0 && self.is_running[ours] && self.is_running[theirs] {
                    let bet = &mut self.bets[ours][theirs];
                    bet.add(lead, 1);
                    if lead > 0.0 && bet.rejects(self.error) {
                        self.is_running[theirs] = false;
                        dropped.push((theirs, ours));
                    }
                }
            }
        }
        self.cases_read += 1;
        dropped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_system_that_ties_for_best_is_dropped_no_more_often_than_promised() {
        let (mut random, mut wrong_drops) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..400 {
            let mut race = Race::new(4, 0.8);
            for _ in 0..300 {
                let merits =
                    [0.7, 0.7, 0.7, 0.2].map(|rate| Span::at((random.f64() < rate).into()));
                race.read(|system| Some(merits[system]));
            }
            assert!(!race.running().contains(&3));
            wrong_drops += u32::from(!race.running().contains(&0));
        }
        assert!((5..=80).contains(&wrong_drops), "{wrong_drops}");
    }
}
