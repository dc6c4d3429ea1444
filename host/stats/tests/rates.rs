//! Tests of the intervals and sample sizes for pass rates.

use crate::stats::rate::binomial_tail;
use crate::stats::sizing::RateSizing;
use crate::stats::*;

/// Passed, failed and missing; confidence; bounds; display. From SciPy 1.17.1's beta quantiles.
#[rustfmt::skip]
const RATES: &[([u64; 3], f64, [f64; 2], &str)] = &[
    ([30, 0, 0], 0.95, [0.8842966917779722, 1.0], "[88.4%, 100.0%]"),
    ([0, 0, 30], 0.95, [0.0, 1.0], "[0.0%, 100.0%]"),
    ([13, 5, 0], 0.95, [0.46519803441694385, 0.9030507874744406], "[46.5%, 90.4%]"),
    ([18, 0, 0], 0.95, [0.8146980318621478, 1.0], "[81.4%, 100.0%]"),
    ([1, 0, 0], 0.95, [0.025000000000000022, 1.0], "[2.5%, 100.0%]"),
    ([0, 1, 0], 0.95, [0.0, 0.975], "[0.0%, 97.5%]"),
    ([0, 20, 0], 0.95, [0.0, 0.1684334709830853], "[0.0%, 16.9%]"),
    ([1, 28, 0], 0.95, [0.0008726468835799228, 0.1776442954887229], "[0.0%, 17.8%]"),
    ([15, 133, 0], 0.95, [0.057844010083448576, 0.161650490349479], "[5.7%, 16.2%]"),
    ([81, 182, 0], 0.95, [0.25273674558527126, 0.36762192260135135], "[25.2%, 36.8%]"),
    ([5, 5, 0], 0.95, [0.18708602844739855, 0.8129139715526015], "[18.7%, 81.3%]"),
    ([107, 13, 0], 0.95, [0.8218725616110574, 0.941041693770915], "[82.1%, 94.2%]"),
    ([90, 10, 0], 0.9, [0.8362823767241852, 0.94473676231713], "[83.6%, 94.5%]"),
    ([90, 10, 0], 0.99, [0.7980464792186559, 0.9618043467949184], "[79.8%, 96.2%]"),
    ([90, 10, 0], 0.8, [0.8501174076983797, 0.9368887431514368], "[85.0%, 93.7%]"),
    ([90, 10, 0], 0.999, [0.7662042895969994, 0.9721180179008245], "[76.6%, 97.3%]"),
    ([90, 5, 5], 0.95, [0.8237774022599773, 0.9835681208179479], "[82.3%, 98.4%]"),
    ([28, 0, 2], 0.95, [0.7792645984770381, 1.0], "[77.9%, 100.0%]"),
    ([0, 28, 2], 0.95, [0.0, 0.22073540152296187], "[0.0%, 22.1%]"),
    ([1, 0, 99], 0.95, [0.00025314603297742086, 1.0], "[0.0%, 100.0%]"),
    ([450, 30, 20], 0.99, [0.8605315736982331, 0.9640569381904155], "[86.0%, 96.5%]"),
    ([35, 0, 0], 0.95, [0.8999675644278949, 1.0], "[89.9%, 100.0%]"),
    ([36, 0, 0], 0.95, [0.902606244085508, 1.0], "[90.2%, 100.0%]"),
    ([1179, 453, 0], 0.95, [0.7000074768624333, 0.7440425912991335], "[70.0%, 74.5%]"),
    ([9990, 10, 0], 0.95, [0.9981617358657894, 0.9995203602762289], "[99.8%, 100.0%]"),
    ([1, 999999, 0], 0.95, [2.53178076637942e-08, 5.571630655166939e-06], "[0.0%, 0.1%]"),
    ([3, 999997, 0], 0.95, [6.186725501906402e-07, 8.767247788067677e-06], "[0.0%, 0.1%]"),
    ([500000, 500000, 0], 0.95, [0.49901951919531184, 0.5009804808046882], "[49.9%, 50.1%]"),
    ([900000, 99000, 1000], 0.95, [0.8994103518125744, 0.9015847048403582], "[89.9%, 90.2%]"),
    ([999999, 1, 0], 0.95, [0.9999944283693448, 0.9999999746821924], "[99.9%, 100.0%]"),
];

/// Passed; observed; confidence; bounds. From statsmodels 0.15.0.
#[rustfmt::skip]
const WILSON: &[(u64, u64, f64, [f64; 2])] = &[
    (1, 1, 0.95, [0.20654931437723745, 1.0]),
    (11, 13, 0.95, [0.5776536898051745, 0.9567418216419186]),
    (22, 25, 0.95, [0.7004420607907267, 0.9583318284955964]),
    (33, 37, 0.95, [0.7529146845587398, 0.9571481005958853]),
    (44, 49, 0.95, [0.7824363845080409, 0.9556204532552373]),
    (0, 1, 0.95, [0.0, 0.7934506856227626]),
    (0, 20, 0.95, [0.0, 0.16112515805281938]),
    (1, 29, 0.95, [0.006113214292762653, 0.17175521879320288]),
    (15, 148, 0.95, [0.0623863995307363, 0.16048724172330803]),
    (81, 263, 0.95, [0.2552885198782742, 0.36620957698280004]),
    (29, 29, 0.95, [0.8830302015002593, 1.0]),
    (5, 10, 0.95, [0.236593090512564, 0.7634069094874361]),
    (90, 100, 0.9, [0.8396444903889078, 0.9392813329845529]),
    (90, 100, 0.99, [0.7962492615283767, 0.953974188298965]),
    (107, 120, 0.95, [0.8234463978470834, 0.9355885884582658]),
    (1, 1000, 0.95, [0.00017654637062607809, 0.0056425585979579355]),
    (999, 1000, 0.8, [0.9966627549487874, 0.9997008429698044]),
    (900000, 1000000, 0.95, [0.8994104733486267, 0.9005864534961222]),
];

/// Passed and failed; minimum; confidence; the even-odds size, absent on the failing side; the
/// sizes with 80% and 90% power, from exact binomial sums in SciPy 1.17.1.
type PlanRow = ([u64; 2], f64, f64, Option<u64>, [u64; 2]);

#[rustfmt::skip]
const PLANS: &[PlanRow] = &[
    ([13, 5], 0.7, 0.95, Some(1632), [3348, 4455]),
    ([9, 1], 0.8, 0.95, Some(62), [113, 149]),
    ([18, 0], 0.9, 0.95, Some(36), [36, 36]),
    ([30, 0], 0.95, 0.95, Some(72), [72, 72]),
    ([27, 3], 0.8, 0.95, Some(62), [113, 149]),
    ([45, 5], 0.85, 0.95, Some(217), [379, 492]),
    ([45, 5], 0.85, 0.9, Some(142), [304, 408]),
    ([45, 5], 0.85, 0.99, Some(339), [557, 694]),
    ([107, 13], 0.85, 0.95, Some(272), [551, 720]),
    ([85, 15], 0.8, 0.95, Some(248), [494, 641]),
    ([96, 4], 0.93, 0.95, Some(295), [522, 656]),
    ([190, 10], 0.92, 0.95, Some(320), [588, 774]),
    ([6, 4], 0.5, 0.95, Some(106), [210, 274]),
    ([56, 44], 0.5, 0.95, Some(291), [566, 749]),
    ([495, 5], 0.98, 0.95, Some(785), [1356, 1720]),
    ([13, 5], 0.8, 0.95, None, [251, 331]),
    ([75, 25], 0.8, 0.95, None, [578, 764]),
    ([44, 6], 0.92, 0.95, None, [471, 615]),
];

fn counts([passed, failed, missing]: [u64; 3]) -> Counts {
    Counts { passed, failed, missing }
}

#[track_caller]
fn assert_bounds(interval: Interval, [lower, upper]: [f64; 2]) {
    assert!((interval.lower.unwrap() - lower).abs() < 1e-9, "{interval:?} from {lower}");
    assert!((interval.upper.unwrap() - upper).abs() < 1e-9, "{interval:?} to {upper}");
}

#[test]
fn exact_intervals() {
    for &(cases, confidence, bounds, shown) in RATES {
        let interval = counts(cases).interval(confidence).unwrap();
        assert_bounds(interval, bounds);
        assert_eq!(percent::interval(interval), shown);
    }
    assert_eq!(counts([0, 0, 0]).interval(0.95), None);
}

#[test]
fn estimates_leave_out_missing_cases_and_round_ties_to_even() {
    assert_eq!(counts([90, 5, 5]).estimate(), Some(90.0 / 95.0));
    assert_eq!(counts([0, 0, 30]).estimate(), None);
    assert_eq!(percent::estimate(1.0 / 16.0), "6.2%");
    assert_eq!(percent::estimate(3.0 / 16.0), "18.8%");
    assert_eq!(percent::threshold(0.07), "7.0%");
    assert_eq!(percent::threshold(0.9995), "99.95%");
}

#[test]
fn wilson_intervals() {
    for &(passed, observed, confidence, bounds) in WILSON {
        assert_bounds(wilson(passed, observed, confidence).unwrap(), bounds);
    }
    assert_eq!(wilson(0, 0, 0.95), None);
}

#[test]
fn suite_sizes() {
    for &([passed, failed], minimum, confidence, even_odds, with_power) in PLANS {
        let cases = passed + failed;
        let (hits, threshold) = match even_odds {
            Some(_) => (passed, minimum),
            None => (failed, 1.0 - minimum),
        };
        let rate = hits as f64 / cases as f64;
        let sizing = RateSizing { rate, threshold, confidence };
        if even_odds.is_some() {
            assert_eq!(sizing.even_odds(cases), even_odds, "{sizing:?}");
        }
        let sizes = [0.8, 0.9].map(|power| sizing.with_power(power).unwrap());
        assert_eq!(sizes, with_power, "{sizing:?}");
    }
}

#[test]
fn a_rate_on_the_threshold_passes_at_most_one_time_in_forty() {
    for cases in [5, 18, 100, 250] {
        for threshold in [0.5, 0.7, 0.9, 0.99] {
            let clears = |&passed: &u64| {
                let interval = counts([passed, cases - passed, 0]).interval(0.95);
                interval.unwrap().lower.unwrap() >= threshold
            };
            let fewest = (0..=cases).find(clears).unwrap_or(cases + 1);
            assert!(binomial_tail(fewest, cases, threshold) <= 0.025);
        }
    }
}

#[test]
fn losing_a_case_never_narrows_the_interval() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let [passed, failed, missing] = [1, 1, 0].map(|least| random.u64(least..300));
        let before = counts([passed, failed, missing]).interval(0.95).unwrap();
        for lost in [[passed - 1, failed, missing + 1], [passed, failed - 1, missing + 1]] {
            let after = counts(lost).interval(0.95).unwrap();
            assert!(after.lower <= before.lower && after.upper >= before.upper);
        }
    }
}
