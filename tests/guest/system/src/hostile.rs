//! Ways to use up what the host has.

use std::hint::black_box;
use std::mem::forget;

use oloproof_sdk::export::system::bindings::oloproof::eval::{models, recorder};
use serde_json::{Value, json};
use wasip2::cli::{exit, stderr, stdout};
use wasip2::clocks::monotonic_clock;
use wasip2::http::types::Fields;
use wasip2::random::random;

use crate::probes::model_request;

const MEBIBYTE: usize = 1 << 20;

pub fn misbehave(mode: &str, text: &str, number: u64) -> Value {
    match mode {
        "spin" => loop {
            black_box(());
        },
        "sleep_forever" => monotonic_clock::subscribe_duration(u64::MAX).block(),
        "allocate" => (0..number).for_each(|_| forget(black_box(vec![1_u8; MEBIBYTE]))),
        "recurse" => return json!(recurse(0)),
        "panic" => panic!("{text}"),
        "trap" => std::arch::wasm32::unreachable(),
        "exit" => exit::exit(Ok(())),
        "large_answer" => return json!("x".repeat(number as usize * MEBIBYTE)),
        "aliased_list" => send_aliased_list(),
        "endless_artifacts" => loop {
            record_artifact("\"filler\"");
        },
        "bad_artifact" => record_artifact("{"),
        "many_requests" => crate::outside::start_requests(text),
        "endless_upload" => crate::outside::upload_for_ever(text),
        "flood" => flood(),
        "hoard_headers" => loop {
            forget(Fields::from_list(&[("filler".into(), vec![b'x'; 8192])]));
        },
        "hoard_pollables" => loop {
            forget(monotonic_clock::subscribe_duration(1));
        },
        "random" => drop(random::get_random_bytes(number)),
        _ => panic!("no mode {mode}"),
    }
    Value::Null
}

/// Keeps nothing in linear memory, so that it is the wasm stack that runs out.
#[inline(never)]
fn recurse(depth: u64) -> u64 {
    if depth == u64::MAX {
        return 0;
    }
    recurse(depth + 1).rotate_left(7) ^ depth
}

/// Sends 100 GiB of strings that take up one mebibyte here.
fn send_aliased_list() {
    let buffer = "x".repeat(MEBIBYTE).leak();
    let mut request = model_request("any");
    request.stop = (0..100 * 1024)
        // SAFETY: the strings are only read, and are forgotten below, so nothing is freed twice.
        .map(|_| unsafe { String::from_raw_parts(buffer.as_mut_ptr(), MEBIBYTE, MEBIBYTE) })
        .collect();
    let _ = models::complete(&request);
    forget(request);
}

fn record_artifact(payload: &str) {
    recorder::record_artifact(&recorder::Artifact { kind: "note".into(), payload: payload.into() });
}

fn flood() {
    for stream in [stdout::get_stdout(), stderr::get_stderr()] {
        for _ in 0..2048 {
            stream.blocking_write_and_flush(&[b'z'; 4096]).unwrap();
        }
    }
    oloproof_sdk::log!("the last line");
}
