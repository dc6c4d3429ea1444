//! Follows the runs of a ranking as their cases finish. It keeps the standings, referees a race, and
//! gives up on a system that only hangs.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use super::Dropped;
use crate::decision::{CaseValue, Race, Yardstick};
use crate::engine::Schedule;
use crate::evidence::{ExecutionStatus, Observations};
use crate::platform::{Standing, Standings, Stop, StopCause, locked};
use crate::store::CaseResult;

/// A system is given up on after this many timeouts or waits in a row, if they add up to
/// [`PATIENCE_S`]. The ranking would otherwise wait for it to do the same on every case.
const MOST_STALLS: u32 = 8;
const PATIENCE_S: f64 = 240.0;

pub struct Scoreboard<'a> {
    yardstick: &'a Yardstick,
    pub standings: Arc<Mutex<Standings>>,
    entrants: RefCell<Vec<Entrant>>,
    race: Option<LiveRace>,
}

struct Entrant {
    stop: Stop,
    /// `None` until its run starts.
    observations: Option<Observations>,
    dropped: Option<Dropped>,
}

/// A race, with the order of its cases and how far the systems may run ahead of the slowest.
pub struct LiveRace {
    race: RefCell<Race>,
    order: Vec<u32>,
    allowance: watch::Sender<u64>,
    lead: u64,
}

/// The schedule of one entrant's run.
pub struct Lane<'a> {
    board: &'a Scoreboard<'a>,
    index: usize,
    /// Whether it reaches a server, which may have a reason to ask it to wait.
    may_wait: bool,
    /// The number and the seconds of its timeouts and waits since its last answer.
    stalls: (u32, f64),
}

impl LiveRace {
    /// `lead` is the number of cases that keeps a system's calls busy.
    pub fn new(race: Race, order: Vec<u32>, lead: u64) -> Self {
        Self { race: race.into(), order, allowance: watch::Sender::new(lead), lead }
    }
}

impl<'a> Scoreboard<'a> {
    pub fn new(
        names: &[String],
        cases: u64,
        yardstick: &'a Yardstick,
        race: Option<LiveRace>,
        stop: &Stop,
    ) -> Self {
        let standing = |name: &String| Standing {
            name: name.clone(),
            state: "loading",
            ..Standing::default()
        };
        let standings = Standings {
            metric: yardstick.measure.name.clone(),
            unit: yardstick.measure.shape.unit(false),
            lower_is_better: yardstick.lower_is_better,
            systems: names.iter().map(standing).collect(),
            cases,
        };
        let entrant = |_| Entrant { stop: stop.part(), observations: None, dropped: None };
        Self {
            standings: Mutex::new(standings).into(),
            entrants: Vec::from_iter(names.iter().map(entrant)).into(),
            yardstick,
            race,
        }
    }

    pub fn stop_of(&self, index: usize) -> Stop {
        self.entrants.borrow()[index].stop.clone()
    }

    pub fn dropped(&self, index: usize) -> Option<Dropped> {
        self.entrants.borrow()[index].dropped.clone()
    }

    /// Notes that an entrant's run starts, and returns its schedule.
    pub fn start(&'a self, index: usize, observations: Observations, may_wait: bool) -> Lane<'a> {
        self.entrants.borrow_mut()[index].observations = Some(observations);
        locked(&self.standings).systems[index].state = "running";
        Lane { board: self, index, may_wait, stalls: (0, 0.0) }
    }

    /// Notes that an entrant will finish no more cases. `is_complete` is `None` if it has no run.
    pub fn end(&self, index: usize, is_complete: Option<bool>) {
        locked(&self.standings).systems[index].state = match is_complete {
            Some(true) if self.dropped(index).is_some() => "dropped",
            Some(true) => "done",
            Some(false) => "stopped",
            None => "not loaded",
        };
        if let Some(live) = self.race.as_ref().filter(|_| is_complete != Some(true)) {
            live.race.borrow_mut().withdraw(index);
            self.advance(live);
        }
    }

    /// Reads the cases that every running system has finished, in the race's order, so that the
    /// outcome does not depend on which calls were quick.
    fn advance(&self, LiveRace { race, order, allowance, lead }: &LiveRace) {
        let (mut race, mut entrants) = (race.borrow_mut(), self.entrants.borrow_mut());
        while let Some(case) = order.get(race.cases_read).map(|&case| case as usize) {
            let running = race.running();
            if let [last] = running[..]
                && entrants.iter().any(|entrant| entrant.dropped.is_some())
            {
                return entrants[last].stop.request(StopCause::Decided);
            }
            let finished = |system: usize| {
                entrants[system].observations.as_ref().filter(|it| it.is_finished(case))
            };
            if !running.iter().all(|&system| finished(system).is_some()) {
                break;
            }
            for (loser, winner) in race.read(|system| {
                self.yardstick.merit(self.yardstick.measure.read(finished(system)?, case))
            }) {
                let by = locked(&self.standings).systems[winner].name.clone();
                entrants[loser].dropped = Some(Dropped { by, after_cases: race.cases_read });
                entrants[loser].stop.request(StopCause::Decided);
            }
        }
        let cases = race.cases_read as u64 + lead;
        allowance.send_if_modified(|allowed| std::mem::replace(allowed, cases) != cases);
    }
}

impl Lane<'_> {
    fn stall(&mut self, milliseconds: f64) {
        let (count, seconds) = &mut self.stalls;
        (*count, *seconds) = (*count + 1, *seconds + milliseconds / 1000.0);
        if *count >= MOST_STALLS && *seconds >= PATIENCE_S {
            let cause = format!(
                "it timed out or asked to wait {count} times in a row, for {seconds:.0} s in all"
            );
            self.board.stop_of(self.index).request(StopCause::Error(cause));
        }
    }
}

impl Schedule for Lane<'_> {
    fn position(&self, place: u64) -> u64 {
        self.board.race.as_ref().map_or(place, |race| race.order[place as usize].into())
    }

    fn may_stop(&self) -> bool {
        self.board.race.is_some()
    }

    fn allowance(&self) -> Option<watch::Receiver<u64>> {
        Some(self.board.race.as_ref()?.allowance.subscribe())
    }

    fn retried(&mut self, wait_ms: f64) {
        if !self.may_wait {
            self.stall(wait_ms);
        }
    }

    fn add(&mut self, result: &CaseResult) -> bool {
        match result.status {
            _ if result.from_cache => {}
            ExecutionStatus::Ok => self.stalls = (0, 0.0),
            ExecutionStatus::Timeout => self.stall(result.latency_ms),
            ExecutionStatus::Error => {}
        }
        let (board, case) = (self.board, result.position as usize);
        let value = board.entrants.borrow_mut()[self.index].observations.as_mut().and_then(
            |observations| {
                result.record_in(observations);
                observations
                    .is_finished(case)
                    .then(|| board.yardstick.measure.read(observations, case))
            },
        );
        if let Some(value) = value {
            let standing = &mut locked(&board.standings).systems[self.index];
            standing.finished += 1;
            match value {
                CaseValue::Observed(value) => {
                    (standing.observed, standing.sum) =
                        (standing.observed + 1, standing.sum + value)
                }
                CaseValue::Missing(_) => standing.missing += 1,
                CaseValue::Excluded(_) => {}
            }
        }
        board.race.iter().for_each(|race| board.advance(race));
        false
    }
}
