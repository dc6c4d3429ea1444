//! The viewer's screen for one case, with nothing cut short.

use std::io::Write;

use anyhow::Result;
use askama::Template;
use serde_json::{Value, json};

use super::Frame;
use crate::evidence::artifacts::{Standard, Trajectory};
use crate::evidence::{
    Artifact, CalledTool, Case, CaseRecord, ChatMessage, Conversation, ENVIRONMENT_STATE,
    Execution, InputFile, JudgmentStatus, Run, Speaker, shortened, visible, visible_lines,
};
use crate::report::cases::{call_lines, in_words, mismatches, record_lines};
use crate::report::{diff, spending};

#[derive(Template)]
#[template(path = "report/html/case.html")]
struct Page<'a> {
    frame: Frame,
    run: &'a str,
    baseline: Option<&'a str>,
    position: u32,
    cases: u64,
    given: Vec<Part>,
    /// For each replicate, the heading and the parts of each run's result.
    replicates: Vec<Vec<(String, Vec<Part>)>>,
    /// The reference, as it is edited.
    expected: String,
}

/// A titled piece of a case or of a result.
pub(super) struct Part {
    pub class: &'static str,
    pub title: String,
    pub text: String,
    /// The address of an image to show under the text.
    pub image: Option<String>,
}

impl Part {
    fn new(class: &'static str, title: &str, text: &str) -> Self {
        Self { class, title: visible(title), text: visible_lines(text), image: None }
    }

    pub fn of(title: &str, value: &Value) -> Self {
        Self::new("", title, &readable(value))
    }
}

/// Text as it is, and any other value as indented JSON.
fn readable(value: &Value) -> String {
    value.as_str().map_or_else(|| format!("{value:#}"), Into::into)
}

/// The images among a case's files.
pub fn images_of(case: &Case) -> impl Iterator<Item = InputFile<'_>> {
    [&case.input]
        .into_iter()
        .chain(&case.expected)
        .flat_map(InputFile::all_in)
        .filter(|file| file.media_type().starts_with("image/"))
}

/// What the dataset says of a case.
pub(super) fn given(case: &Case, run: &Run, position: u32) -> Vec<Part> {
    let episode = case.episode.clone().unwrap_or_default();
    let metadata = (!case.metadata.is_empty()).then(|| json!(case.metadata));
    let values = [
        ("Input", Some(&case.input).filter(|input| !input.is_null())),
        ("Told to the simulated user", episode.user.as_ref()),
        ("Initial state", episode.initial_state.as_ref()),
        ("Expected", case.expected.as_ref()),
        ("Metadata", metadata.as_ref()),
    ];
    let image = |(index, file): (usize, InputFile)| Part {
        image: Some(format!("image?run={}&position={position}&index={index}", run.id)),
        ..Part::new("", file.name, "")
    };
    let texts = values.into_iter().filter_map(|(title, value)| Some(Part::of(title, value?)));
    texts.chain(images_of(case).enumerate().map(image)).collect()
}

fn message(ChatMessage { role, call, content }: &ChatMessage) -> Part {
    match (role, call) {
        (_, Some(CalledTool { name, arguments, is_error })) => {
            let class = if *is_error { "tool failed" } else { "tool" };
            Part::new(class, &format!("Tool {name}({arguments})"), &readable(content))
        }
        (Speaker::User, None) => Part::new("user", "User", &readable(content)),
        _ => Part::new("assistant", "Assistant", &readable(content)),
    }
}

/// The conversation among `artifacts`, if the case is an episode. Also returns the artifacts that it
/// does not show.
pub(super) fn conversation(case: &Case, artifacts: &[Artifact]) -> (Vec<Part>, Vec<Artifact>) {
    let Some(Conversation { messages, ended_by }) =
        Conversation::among(artifacts).ok().filter(|_| case.episode.is_some())
    else {
        return (Vec::new(), artifacts.into());
    };
    let end = ended_by.map(|ending| Part::new("", "End", ending.in_words()));
    let has_environment = artifacts.iter().any(|it| it.kind == ENVIRONMENT_STATE);
    let is_shown =
        |kind: &str| kind == Conversation::KIND || (kind == Trajectory::KIND && has_environment);
    (
        messages.iter().map(message).chain(end).collect(),
        artifacts.iter().filter(|it| !is_shown(&it.kind)).cloned().collect(),
    )
}

/// What a run made of one replicate.
fn result(run: &Run, record: &CaseRecord) -> Vec<Part> {
    let (criteria, pricing) = (&run.manifest.criteria, &run.manifest.pricing);
    let Some(execution) = &record.execution else {
        return record
            .messages_so_far
            .iter()
            .map(message)
            .chain([Part::new("missing", "Not finished", "")])
            .collect();
    };
    let (mut parts, artifacts) = conversation(&record.case, &execution.artifacts);
    parts.extend(match &execution.answer {
        Ok(output) => parts.is_empty().then(|| Part::of("Output", output)),
        Err(failure) => Some(Part::new("missing", "No answer", &failure.message)),
    });
    for [expected, output] in mismatches(record, criteria) {
        let (legend, differences) = diff::of(&expected, &output);
        parts.push(Part::new("diff", &format!("Difference ({legend})"), &differences.join("\n")));
    }
    let details = |label, call: &Execution, from_cache| {
        Vec::from_iter(call_lines(label, call, from_cache).chain(record_lines(call, pricing)))
            .join("\n")
    };
    for (criterion, judged) in criteria.iter().zip(&record.judgments) {
        let class = match judged.judgment.status {
            JudgmentStatus::Passed => "passed",
            JudgmentStatus::Failed => "failed",
            JudgmentStatus::Scored | JudgmentStatus::Excluded => "",
            _ => "missing",
        };
        parts.push(Part::new(class, &criterion.name, &in_words(&judged.judgment)));
    }
    let rest = Execution { artifacts, ..execution.clone() };
    parts.push(Part::new(
        "",
        "The system's calls, artifacts and log",
        &details("execution", &rest, record.from_cache),
    ));
    for (criterion, judged) in criteria.iter().zip(&record.judgments) {
        let title = format!("The judge of {}", criterion.name);
        parts.extend(
            judged
                .call
                .as_ref()
                .map(|call| Part::new("", &title, &details("call", call, judged.from_cache))),
        );
    }
    let spent = Some(record.spending(pricing)).filter(|spent| spent.is_known());
    parts.extend(spent.map(|spent| Part::new("", "In all", &spending::in_words(&spent))));
    parts
}

/// Writes the case at `position` of the first run. Each run comes with its replicates of that case.
pub fn write_case(
    sides: &[(Run, Vec<CaseRecord>)],
    position: u32,
    out: &mut dyn Write,
) -> Result<()> {
    let (run, records) = &sides[0];
    let case = &records[0].case;
    let replicate = |index: usize| {
        let names: &[&str] = if sides.len() > 1 { &["Candidate", "Baseline"] } else { &["Result"] };
        let number = if records.len() > 1 { format!(", replicate {index}") } else { String::new() };
        let side = |((run, records), name): (&(Run, Vec<CaseRecord>), &&str)| {
            Some((
                visible(&format!("{name}: {}{number}", run.manifest.system_name)),
                result(run, records.get(index)?),
            ))
        };
        sides.iter().zip(names).filter_map(side).collect()
    };
    let page = Page {
        frame: Frame::served(&run.manifest.project, &format!("Case {}", shortened(&case.id, 200))),
        run: &run.id,
        baseline: sides.get(1).map(|(baseline, _)| &*baseline.id),
        cases: run.manifest.suite.cases,
        given: given(case, run, position),
        replicates: (0..records.len()).map(replicate).collect(),
        expected: case.expected.as_ref().map(readable).unwrap_or_default(),
        position,
    };
    Ok(page.write_into(out)?)
}

impl Page<'_> {
    /// The part of an address that names the run and any baseline.
    fn query(&self) -> String {
        format!(
            "run={}{}",
            self.run,
            self.baseline.map(|id| format!("&baseline={id}")).unwrap_or_default()
        )
    }
}
