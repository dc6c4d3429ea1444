//! The text of `oloproof plan`.

use super::spending::dollars;
use crate::decision::{Feasibility, Plan, Projection, SizedRule};
use crate::evidence::{count_of, printable};

pub fn text(plan: &Plan) -> String {
    let mut text =
        format!("{}\n  observed  {}\n", plan.subject, count_of(plan.observed_cases, "case"));
    for rule in &plan.rules {
        text += &format!("\n{}: {}\n", printable(&rule.rule_id), rule.advice);
        for (label, value) in details(rule) {
            text += &format!("  {label:<10}{value}\n");
        }
    }
    for rule in &plan.undecided {
        let mark = if rule.remedy.is_some() { "" } else { "no size: " };
        text += &format!("\n{}: {mark}{}\n", printable(&rule.rule_id), rule.reason);
    }
    if plan.applicable_rules == 0 {
        text += "\nNo rule of the policy applies, so there is nothing to size.\n";
    } else if plan.rules.is_empty() && plan.undecided.is_empty() {
        text += "\nEvery rule is decided, so no more cases are needed.\n";
    }
    text
}

pub fn feasibility(rules: &[Feasibility]) -> String {
    rules
        .iter()
        .map(|reach| printable(&format!("rule {}: {}", reach.rule_id, reach.words)) + "\n")
        .collect()
}

fn details(rule: &SizedRule) -> Vec<(&'static str, String)> {
    let Projection { seconds, concurrent_seconds, concurrency, tokens, usd, assumes, .. } =
        &rule.estimate;
    let mut lines = Vec::new();
    if let Some(seconds) = seconds {
        lines.push(("time", span(duration(seconds.low), duration(seconds.high))));
    }
    let tokens = tokens.map(|tokens| format!("about {tokens}"));
    lines.push(("tokens", tokens.unwrap_or("none reported by this run's providers".into())));
    if let Some(usd) = usd {
        lines.push(("cost", span(dollars(usd.low), dollars(usd.high))));
    }
    lines.extend(["assuming", "", ""].into_iter().zip(assumes.iter().cloned()));
    lines.push(("power", power(rule)));
    if let Some(seconds) = concurrent_seconds.filter(|_| *concurrency > 1) {
        lines.push((
            "at once",
            format!("{} at concurrency {concurrency} and the mean latency", duration(seconds)),
        ));
    }
    lines
}

fn power(rule: &SizedRule) -> String {
    let Some(size) = &rule.with_power else {
        return "that size gives even odds; much better odds would take too many cases".into();
    };
    let chance = format!("{}% chance", (size.power * 1e4).round() / 100.0);
    let chance = format!("{} {chance}", if chance.starts_with('8') { "an" } else { "a" });
    match rule.more_cases {
        Some(more) if more < size.more_cases => format!(
            "that size gives even odds; {} more give {chance} ({} in total)",
            size.more_cases, size.total_cases
        ),
        _ => format!("that size gives {chance} or better"),
    }
}

fn span(low: String, high: String) -> String {
    if low == high { low } else { format!("{low} – {high}") }
}

pub(super) fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        _ if seconds < 1.0 => "<1s".into(),
        whole @ ..60 => format!("{whole}s"),
        whole @ ..3600 => format!("{}m {}s", whole / 60, whole % 60),
        whole => format!("{}h {}m", whole / 3600, whole % 3600 / 60),
    }
}
