//! Waits, paces, and endpoints that are not worth calling.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use crate::http_system::project;
use crate::support::server::{Request, completion, yes};
use crate::support::{Reply, Server, assert_at_some_pace, passing};

/// A request that was admitted just before a refusal came back may arrive this much later.
const IN_FLIGHT: Duration = Duration::from_millis(400);

/// Allows 20 requests in each period of `seconds`. It also gives the times at which it refused one.
fn limited(says_when: bool, seconds: u32) -> (Server, Arc<Mutex<Vec<Instant>>>) {
    let (window, refusals) = (Mutex::new((Instant::now(), 0)), Arc::<Mutex<Vec<_>>>::default());
    let noted = refusals.clone();
    let server = Server::start(move |_| {
        let mut window = window.lock().unwrap();
        if window.0.elapsed() >= Duration::from_secs(seconds.into()) {
            *window = (Instant::now(), 0);
        }
        window.1 += 1;
        if window.1 <= 20 {
            return yes();
        }
        noted.lock().unwrap().push(Instant::now());
        if says_when {
            Reply::text(429, "").header("retry-after", &seconds.to_string())
        } else {
            Reply::text(429, "")
        }
    });
    (server, refusals)
}

#[test]
fn three_hundred_cases_get_through_a_limit_and_none_starts_inside_a_wait() {
    assert_at_some_pace((true, 0), |slowdown| {
        let (server, refusals) = limited(true, slowdown);
        let project = project(&server, "", &passing(300, json!({})));
        let run = project.setting("concurrency: {system: 32}").run("run").exits(0);
        assert!(run.stdout.contains("300 / 300 observed · 0 missing"), "{run:?}");
        let refusals = refusals.lock().unwrap();
        let is_inside_a_wait = |request: &&Request| {
            let wait = |&refused: &Instant| {
                refused + IN_FLIGHT * slowdown..refused + Duration::from_secs(slowdown.into())
            };
            refusals.iter().any(|refused| wait(refused).contains(&request.at))
        };
        (!refusals.is_empty(), server.requests().iter().filter(is_inside_a_wait).count())
    });
}

#[test]
fn a_limit_that_names_no_wait_is_got_through_too() {
    let project = project(&limited(false, 1).0, "", &passing(150, json!({})));
    project.setting("concurrency: {system: 64}").run("run").says("150 / 150 observed · 0 missing");
}

#[test]
fn a_retry_is_never_early_however_the_wait_is_written() {
    let in_three_seconds = |format| {
        jiff::Timestamp::try_from(SystemTime::now() + Duration::from_secs(3))
            .unwrap()
            .strftime(format)
            .to_string()
    };
    let forms: [(&str, &'static str, f64); 8] = [
        ("retry-after", "1.2", 1.2),
        ("retry-after-ms", "900", 0.9),
        ("date", "%a, %d %b %Y %T GMT", 1.9),
        ("date", "%A, %d-%b-%y %T GMT", 1.9),
        ("date", "%a %b %e %T %Y", 1.9),
        ("retry-after", "NaN", 0.0),
        ("retry-after", "-5", 0.0),
        ("retry-after", "soon", 0.0),
    ];
    std::thread::scope(|scope| {
        for (name, value, least_s) in forms {
            scope.spawn(move || {
                let server = Server::start(move |request| match (request.repeats, name) {
                    (0, "date") => {
                        Reply::text(503, "").header("retry-after", &in_three_seconds(value))
                    }
                    (0, _) => Reply::text(503, "").header(name, value),
                    _ => yes(),
                });
                project(&server, "", &passing(1, json!({}))).run("run").says("1 / 1 observed");
                let [first, second] = server.requests().try_into().unwrap();
                assert!((second.at - first.at).as_secs_f64() >= least_s, "{value}");
            });
        }
    });
}

#[test]
fn a_wait_asked_of_the_judge_holds_the_system_back_and_is_no_part_of_latency() {
    assert_at_some_pace((0, 0), |slowdown| {
        let wait = Duration::from_secs(3) * slowdown;
        let told = Arc::new(Mutex::new(None));
        let noted = told.clone();
        let server = Server::start(move |request| {
            let mut told = noted.lock().unwrap();
            match request.path.as_str() {
                "/ask" => {
                    drop(told);
                    std::thread::sleep(Duration::from_millis(50));
                    yes()
                }
                _ if told.is_none() => {
                    *told = Some(Instant::now());
                    Reply::text(429, "").header("retry-after", &wait.as_secs().to_string())
                }
                _ => completion("{\"pass\": true}"),
            }
        });
        let project = project(&server, "", &passing(30, json!({})));
        project
            .first_evaluator(&crate::rubric::keys(&server))
            .setting("concurrency: {system: 1, judge: 1}");
        let run = project.run("run --json").exits(0);
        let told = told.lock().unwrap().unwrap();
        let held = told + IN_FLIGHT * slowdown..told + wait;
        let executed = run.events("case_executed");
        assert_eq!(executed.len(), 30);
        let is_slow =
            |case: &&Value| case["latency_ms"].as_f64().unwrap() >= 2500.0 * f64::from(slowdown);
        (
            server.requests().iter().filter(|request| held.contains(&request.at)).count(),
            executed.iter().filter(is_slow).count(),
        )
    });
}

#[test]
fn requests_per_minute_spaces_them_out() {
    let server = Server::start(|_| yes());
    let started = Instant::now();
    project(&server, "requests_per_minute: 300", &passing(8, json!({}))).run("run").exits(0);
    for (before, request) in (0..).zip(server.requests()) {
        assert!(request.at - started >= Duration::from_millis(200) * before);
    }
}

#[test]
fn a_spent_quota_or_an_endless_wait_ends_the_run_with_its_cause() {
    let error = |details| Reply::json(429, json!({"error": details}));
    type Script = Box<dyn Fn() -> Reply + Send + Sync>;
    let replies: [(Script, &str); 5] = [
        (
            Box::new(move || error(json!({"code": "insufficient_quota", "message": "Top up"}))),
            "no credit or quota left: it answered 429: Top up",
        ),
        (
            Box::new(move || {
                error(json!({"details": {"error_code": "enforced_spend_limit_reached"}}))
            }),
            "no credit",
        ),
        (Box::new(|| Reply::text(402, "")), "no credit"),
        (
            Box::new(|| Reply::text(429, "").header("retry-after", "3600")),
            "a wait of 3600 s, and `retries.max_wait_s` is 120",
        ),
        (Box::new(|| Reply::text(503, "").header("retry-after", "1e99")), "`retries.max_wait_s`"),
    ];
    for (reply, words) in replies {
        let server = Server::start(move |_| reply());
        project(&server, "", &passing(100, json!({})))
            .run("run")
            .exits(5)
            .says("RUN_ERROR/PARTIAL")
            .says(words);
        assert!(server.requests().len() <= 16, "{words}");
    }
    let server = Server::start(move |request| match request.repeats {
        0 => error(json!({"code": "rate_limit", "message": "insufficient_quota for this minute"})),
        _ => yes(),
    });
    project(&server, "", &passing(1, json!({}))).run("run").says("1 / 1 observed");
}

#[test]
fn twenty_failures_alike_end_the_run_and_failures_of_single_cases_do_not() {
    for (status, code, most_requests) in [(401, 5, 40), (404, 5, 40), (400, 3, 100)] {
        let server = Server::start(move |_| Reply::json(status, json!({"error": "no"})));
        let run = project(&server, "", &passing(100, json!({}))).run("run").exits(code);
        assert!((20..=most_requests).contains(&server.requests().len()));
        assert_eq!(run.stdout.contains("20 calls in a row failed alike"), code == 5);
    }
    let server =
        Server::start(|request| match request.json()["nonce"].as_str().unwrap().ends_with('0') {
            true => yes(),
            false => Reply::text(404, ""),
        });
    project(&server, "", &passing(60, json!({})))
        .setting("concurrency: {system: 1}")
        .run("run")
        .exits(3);
}
