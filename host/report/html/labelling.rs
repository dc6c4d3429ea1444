//! The viewer's screen for labelling one answer. It shows all that a judge is shown, and no verdict.

use std::io::Write;

use anyhow::Result;
use askama::Template;

use super::Frame;
use super::case::{Part, conversation, given};
use crate::app::ToLabel;
use crate::decision::{JudgeThresholds, Validation, ValidationStatus};
use crate::evidence::{Answer, ENVIRONMENT_STATE, Run, WHOLE_REPLY, count_of, final_answer};

/// What the screen is written from.
pub struct LabellingScreen<'a> {
    pub run: &'a Run,
    pub criterion: &'a str,
    /// Who is labelling. It is empty until they have said.
    pub by: &'a str,
    pub to_label: ToLabel,
    pub thresholds: JudgeThresholds,
    pub confidence: f64,
}

#[derive(Template)]
#[template(path = "report/html/labelling.html")]
struct Page<'a> {
    frame: Frame,
    screen: &'a LabellingScreen<'a>,
    /// The part of an address that says who is labelling what.
    query: String,
    progress: [String; 2],
    parts: Vec<Part>,
}

pub fn write_labelling(screen: &LabellingScreen, out: &mut dyn Write) -> Result<()> {
    let LabellingScreen { run, criterion, by, to_label, .. } = screen;
    let mut parts = Vec::new();
    if let Some((_, position, Answer { case, output, artifacts })) = &to_label.next {
        let (said, rest) = conversation(case, artifacts);
        let output = said.is_empty().then(|| Part::of("Output", &final_answer(output)));
        let rest = rest.iter().filter(|it| ![WHOLE_REPLY, ENVIRONMENT_STATE].contains(&&*it.kind));
        parts = given(case, run, *position);
        parts.extend(rest.map(|it| Part::of(&it.kind, &it.payload)).chain(said).chain(output));
    }
    let pairs = [("run", &*run.id), ("criterion", criterion), ("by", by)];
    let page = Page {
        frame: Frame::served(&run.manifest.project, &format!("Does this answer pass {criterion}?")),
        query: url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish(),
        progress: progress(&to_label.validation, screen.thresholds, screen.confidence),
        screen,
        parts,
    };
    Ok(page.write_into(out)?)
}

/// Says how many labels there are, and how many more validation needs.
fn progress(validation: &Validation, thresholds: JudgeThresholds, confidence: f64) -> [String; 2] {
    let counts = validation.errors.agreement();
    let [good, bad] = [counts.sensitivity(), counts.specificity()].map(|kind| kind.observed());
    let need = match (validation.status(thresholds, confidence), validation.labels_needed(thresholds, confidence)) {
        (ValidationStatus::Retired, _) => "This version of the judge has been retired.".into(),
        (ValidationStatus::Validated, _) => "The judge is validated. More labels would narrow its intervals. Commit the folder labels.".into(),
        _ if validation.unasked > 0 => "This version of the judge has not seen all the labelled answers. `oloproof evaluators validate` runs it on them.".into(),
        (_, None) => "If the judge goes on as it has, more labels will not validate it. `oloproof evaluators list` says why.".into(),
        (_, Some([good, bad])) => {
            let kinds = [(good, "more good answer"), (bad, "more bad answer")].into_iter().filter(|(count, _)| *count > 0);
            let hint = if bad > good { " If bad answers are rare here, label a run of a weaker system too." } else { "" };
            format!("Validation needs labels of about {}.{hint}", Vec::from_iter(kinds.map(|(count, kind)| count_of(count, kind))).join(" and "))
        }
    };
    [
        format!("So far: {} and {}.", count_of(good, "good answer"), count_of(bad, "bad answer")),
        need,
    ]
}
