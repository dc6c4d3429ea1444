//! Tests of the methods' guarantees: properties, and error rates summed over every outcome.

use statrs::distribution::{Binomial, Discrete};

use crate::stats::*;

fn differences(Pairs { gained, lost, agreed }: Pairs) -> Values {
    let mut sample = SampleBuilder::default();
    for (difference, times) in [(1.0, gained), (-1.0, lost), (0.0, agreed)] {
        sample.add(Span::at(difference), 1, times);
    }
    sample.build([-1.0, 1.0]).least
}

/// The chance that `holds` is true of `cases` pairs, given the chances of a gain and of a loss.
/// Outcomes too rare to be worth testing count as hits, which can only overstate an error.
fn chance_that(cases: u64, [gain, loss]: [f64; 2], holds: impl Fn(Pairs) -> bool) -> f64 {
    let mut total = 0.0;
    for lost in 0..=cases {
        let chance_of_losses = Binomial::new(loss, cases).unwrap().pmf(lost);
        if chance_of_losses < 1e-13 {
            total += chance_of_losses;
            continue;
        }
        let gains = Binomial::new((gain / (1.0 - loss)).min(1.0), cases - lost).unwrap();
        for gained in 0..=cases - lost {
            let chance = chance_of_losses * gains.pmf(gained);
            if chance < 1e-13 || holds(Pairs { gained, lost, agreed: cases - lost - gained }) {
                total += chance;
            }
        }
    }
    total
}

#[test]
fn the_paired_interval_errs_at_most_one_time_in_forty_on_a_side() {
    let mut worst: f64 = 0.0;
    let shares = [0.0, 0.01, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9];
    for cases in [3, 10, 30, 100] {
        for (gain, loss) in shares.into_iter().flat_map(|gain| shares.map(|loss| (gain, loss))) {
            if gain + loss <= 1.0 {
                worst = worst.max(chance_that(cases, [gain, loss], |pairs| {
                    differences(pairs).tail(gain - loss) <= 0.025
                }));
            }
        }
    }
    assert!((0.02..=0.025).contains(&worst), "{worst}");
}

/// `scripts/cases_needed.sh` shows what this prints.
#[test]
#[expect(clippy::print_stdout)]
fn cases_needed_for_a_margin_of_five_points() {
    let needed = |passes: &dyn Fn(Values) -> bool| {
        first_true(100..1000, |cases| {
            chance_that(cases, [0.05, 0.05], |pairs| passes(differences(pairs))) >= 0.8
        })
    };
    let ours = needed(&|values| values.tail(-0.05) <= 0.025);
    let betting = needed(&|values| values.capital(-0.05).rejects(0.025));
    println!("gaffke@1: {ours} cases\nbounded_paired_difference@1: {betting} cases");
    assert!(ours.abs_diff(364) <= 4 && betting.abs_diff(688) <= 7, "{ours} and {betting}");
}

#[test]
fn the_closed_forms_equal_the_recursion() {
    let mut random = fastrand::Rng::with_seed(2);
    for round in 0..300 {
        // Without agreements the closed form is that of Clopper and Pearson.
        let pairs = Pairs {
            gained: random.u64(0..40),
            lost: random.u64(1..40),
            agreed: random.u64(0..40) * (round % 3),
        };
        let at = random.f64() * 1.9 - 0.95;
        let terms = [(1.0, pairs.gained), (0.0, pairs.agreed), (-1.0, pairs.lost + 1)];
        let terms: Vec<_> = terms
            .into_iter()
            .filter(|term| term.1 > 0)
            .map(|(value, times)| (value - at, times as f64))
            .collect();
        assert!(
            (differences(pairs).tail(at) - gaffke::exact_tail(&terms)).abs() < 1e-9,
            "{pairs:?} at {at}"
        );
    }
}

#[test]
fn order_changes_nothing_and_a_lost_score_never_narrows_the_interval() {
    let interval = |cases: &[Span]| {
        let mut sample = SampleBuilder::default();
        cases.iter().for_each(|case| sample.add(*case, 1, 1));
        sample.build([1.0, 5.0]).interval(0.95).unwrap()
    };
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..60 {
        let mut cases: Vec<Span> =
            (0..random.u64(1..50)).map(|_| Span::at(1.0 + 4.0 * random.f64())).collect();
        let before = interval(&cases);
        random.shuffle(&mut cases);
        assert_eq!(interval(&cases), before);
        cases[0] = Span::over([1.0, 5.0]);
        let after = interval(&cases);
        assert!(after.lower <= before.lower && after.upper >= before.upper);
    }
}

#[test]
fn a_mean_has_the_bound_that_bisection_finds() {
    let mut chance = fastrand::Rng::with_seed(3);
    for (cases, power) in
        [1, 2, 7, 90, 1001].into_iter().flat_map(|cases| [0, 1, 40].map(|power| (cases, power)))
    {
        let mut sample = SampleBuilder::default();
        (0..cases).for_each(|_| sample.add(Span::at(0.9 * chance.f64().powi(power)), 1, 1));
        let values = sample.build([0.0, 1.0]).least;
        for values in [values.negated(), values] {
            let bisected =
                crate::stats::last_holding(values.range, 60, |mean| values.tail(mean) <= 0.025);
            assert!((values.lower_bound(0.025) - bisected).abs() < 1e-10, "{cases} {power}");
        }
    }
}
