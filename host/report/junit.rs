//! `--junit`: writes the gate and each rule as tests. A failed case is not a failed test, since a
//! rule may allow for it.

use std::io::Write;

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::summary::remarks;
use super::{Destination, Format, comparison, failure_groups};
use crate::decision::{Action, RuleDecision, State, exit_code};
use crate::evidence::printable;
use crate::files::JUNIT_SIGNATURE;

pub const FORMAT: Format = Format {
    name: "junit",
    is_a_check: true,
    destination: Destination::File {
        help: "Write the gate and each rule as JUnit XML",
        signature: JUNIT_SIGNATURE,
    },
    write: Some(write),
    write_ranking: None,
};

fn write(report: &super::Report, out: &mut dyn Write) -> Result<()> {
    let &super::Report { summary, exit_code: code, with_content, .. } = report;
    let project = printable(&summary.results.run.manifest.project);
    let mut status = match (code, &summary.decision) {
        (exit_code::OK, Some(_)) => TestCaseStatus::success(),
        (exit_code::OK, None) => TestCaseStatus::skipped(),
        (exit_code::INCOMPLETE, _) => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    status.set_message(summary.headline(with_content));
    let mut gate = TestCase::new("gate", status);
    let lines = [
        summary.heading(),
        summary.caveats(with_content),
        comparison::change_lines(&summary.changes, printable),
        failure_groups::lines(&summary.failure_groups, with_content),
    ];
    gate.set_classname(&project).set_system_out(lines.concat().join("\n"));

    let mut suite = TestSuite::new(&project);
    suite.add_property(("run_id", summary.results.run.id.as_str())).add_test_case(gate);
    for rule in summary.decision.iter().flat_map(|decision| &decision.decisions) {
        let mut test = TestCase::new(printable(&rule.rule_id), rule_status(rule));
        test.set_classname(format!("{project}.{}", printable(&super::summary::subject(rule))));
        suite.add_test_case(test);
    }
    Ok(Report::new("oloproof").add_test_suite(suite).serialize(out)?)
}

fn rule_status(rule: &RuleDecision) -> TestCaseStatus {
    let mut status = match (rule.state, rule.release_action) {
        (State::Pass, _) => TestCaseStatus::success(),
        (_, Action::Block) => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::skipped(),
    };
    let lines: Vec<&str> = rule.reasons.iter().chain(remarks(rule)).map(String::as_str).collect();
    status.set_type(rule.state.to_string()).set_description(lines.join("\n"));
    status.set_message(format!("{}: {}", rule.state, rule.details.join("; ")));
    status
}
