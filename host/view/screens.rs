//! Answers each of the viewer's addresses. Only a POST writes anything.

use std::str::FromStr;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use http::{Method, StatusCode};
use url::form_urlencoded;

use crate::app::{self, Labelling, Purpose, RankBy, Summary, Workspace, results};
use crate::decision::Policy;
use crate::evidence::{BadInput, CaseRecord, Run, RunStatus};
use crate::platform::{input_files, locked};
use crate::report::html::{self, CaseTable, LabellingScreen, RowFilter};
use crate::report::json_line;
use crate::report::run::regression_note;
use crate::store::{self, Comparison, Store};

const HTML: &str = "text/html; charset=utf-8";

pub enum Reply {
    Content(StatusCode, &'static str, Vec<u8>),
    SeeOther(String),
}

/// The fields of a request's query and of its form.
pub struct Form(Vec<(String, String)>);

impl Form {
    pub fn of(texts: [&[u8]; 2]) -> Self {
        Self(texts.into_iter().flat_map(|text| form_urlencoded::parse(text).into_owned()).collect())
    }

    fn all(&self, name: &str) -> Vec<String> {
        self.0.iter().filter(|(key, _)| key == name).map(|(_, value)| value.clone()).collect()
    }

    /// The field's text, which is empty if there is none.
    fn text(&self, name: &str) -> &str {
        self.0.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    fn parsed<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name).parse().ok()
    }

    fn required<T: FromStr>(&self, name: &str) -> Result<T, BadInput> {
        self.parsed(name).ok_or_else(|| {
            BadInput::new(
                "the address",
                format!("it has no valid `{name}`"),
                "follow a link from the list of runs",
            )
        })
    }
}

pub struct Screens {
    workspace: Workspace,
    /// The results that were shown last, from which their table's rows come, by their run and baseline.
    shown: Mutex<Option<([String; 2], Arc<Summary>)>>,
}

impl Screens {
    pub fn new(workspace: Workspace) -> Self {
        Self { workspace, shown: None.into() }
    }

    pub fn reply(&self, method: &Method, screen: &str, form: &Form) -> Reply {
        self.try_reply(method, screen, form).unwrap_or_else(|error| {
            let (status, words) = match error.downcast_ref::<BadInput>() {
                Some(bad_input) => (StatusCode::BAD_REQUEST, bad_input.to_string()),
                None => (StatusCode::INTERNAL_SERVER_ERROR, store::explain(&error)),
            };
            let mut page = Vec::new();
            // Writing to memory cannot fail.
            let _ = html::write_message("That did not work", &words, &mut page);
            Reply::Content(status, HTML, page)
        })
    }

    fn try_reply(&self, method: &Method, screen: &str, form: &Form) -> Result<Reply> {
        let content = |media_type, body| Ok(Reply::Content(StatusCode::OK, media_type, body));
        let (workspace, from, mut page) =
            (&self.workspace, form.parsed("from").unwrap_or(0), Vec::new());
        match (method.as_str(), screen) {
            ("GET", "") => html::write_runs(workspace.store()?.as_ref(), from, &mut page)?,
            ("GET", "state") => {
                return content(
                    "text/plain",
                    workspace
                        .store()?
                        .as_ref()
                        .map(html::state_of)
                        .transpose()?
                        .unwrap_or_default()
                        .into(),
                );
            }
            ("GET", "run") => {
                let store = workspace.existing_store()?;
                html::write_run(&store, &*self.load(&store, form)?, &mut page)?
            }
            ("GET", "rows") => return content("application/json", self.rows(form)?.into()),
            ("GET", "compare") => {
                let fix = "go back, and tick two runs; the newer is the candidate";
                let [run, baseline] = form
                    .all("run")
                    .try_into()
                    .map_err(|_| BadInput::new("a comparison", "it takes two runs", fix))?;
                return Ok(see_other("run", &[("run", &run), ("baseline", &baseline)]));
            }
            ("GET", "ranking") => {
                let (store, ranking) = app::rank(
                    workspace,
                    &form.all("run"),
                    &RankBy { metric: None, lower_is_better: false },
                )?;
                html::write_ranking_screen(&store, &ranking, from, &mut page)?
            }
            ("GET", "case") => {
                let (store, run, records) = self.case(form)?;
                let baseline = Some(form.text("baseline"))
                    .filter(|id| !id.is_empty())
                    .or(run.manifest.baseline.as_deref());
                let baseline = baseline.map(|id| store.find_run(id)).transpose()?;
                let theirs = baseline
                    .map(|baseline| {
                        store
                            .find_case(&baseline, &records[0].case.id)
                            .map(|records| (baseline, records))
                    })
                    .transpose()?;
                html::write_case(
                    &Vec::from_iter([(run, records)].into_iter().chain(theirs)),
                    form.required("position")?,
                    &mut page,
                )?
            }
            ("GET", "image") => {
                let case = self.case(form)?.2.swap_remove(0).case;
                let image = html::images_of(&case)
                    .nth(form.required("index")?)
                    .context("the case has no such image")?;
                return content(image.media_type(), input_files::contents(&image)?);
            }
            ("POST", "regression") => {
                let (store, run, mut records) = self.case(form)?;
                let record = records.swap_remove(0);
                // A browser sends each line break as CRLF.
                let expected = Some(form.text("expected").replace("\r\n", "\n"))
                    .filter(|text| !text.is_empty() || record.case.expected.is_some());
                let file =
                    app::add_regression_case(workspace, &store, record, expected.as_deref())?;
                html::write_message(
                    "It is now a regression case",
                    &regression_note(&run, &file),
                    &mut page,
                )?
            }
            ("GET" | "POST", "label") => return self.label(method, form),
            _ => Err(BadInput::new(
                "the address",
                "there is no such screen",
                "follow a link from the list of runs",
            ))?,
        }
        content(HTML, page)
    }

    /// Loads a run or a comparison, and shows what the policy would decide. That counts as no look.
    fn load(&self, store: &Store, form: &Form) -> Result<Arc<Summary>> {
        let run = store.find_run(form.text("run"))?;
        let is_running = run.status == RunStatus::Running;
        let results = match form.text("baseline") {
            "" => results::of_run(store, run)?,
            name => results::of_comparison(
                store,
                &Comparison {
                    candidate: run.id,
                    baseline: store.find_run(name)?.id,
                    criteria: Vec::new(),
                },
            )?,
        };
        // Today's policy may be about criteria that an old run lacks.
        let summary = Arc::new(match self.workspace.policy_for_results(&results) {
            Ok(Some(policy)) if !is_running => {
                Summary::decided(store, results, Some(&policy), Purpose::Report)?
            }
            _ => Summary::as_stored(store, results)?,
        });
        *locked(&self.shown) = Some((key_of(form), summary.clone()));
        Ok(summary)
    }

    fn rows(&self, form: &Form) -> Result<String> {
        let store = self.workspace.existing_store()?;
        let shown = locked(&self.shown).clone().filter(|(key, _)| *key == key_of(form));
        let summary = shown.map_or_else(|| self.load(&store, form), |(_, summary)| Ok(summary))?;
        let filter = RowFilter {
            search: form.text("search"),
            outcome: form.text("outcome"),
            criterion: form.parsed("criterion"),
            slice: form.parsed("slice"),
            case: form.parsed("case"),
            from: form.parsed("from").unwrap_or(0),
        };
        Ok(json_line(&store.reading(|| CaseTable::new(&summary, true).page(&store, &filter))?))
    }

    /// The replicates of the case that the address names.
    fn case(&self, form: &Form) -> Result<(Store, Run, Vec<CaseRecord>)> {
        let (store, run) = self.workspace.stored_run(form.text("run"))?;
        let records = store.whole_records_at(&run, form.required("position")?)?;
        anyhow::ensure!(
            !records.is_empty(),
            BadInput::new("the address", "the run has no such case", "follow a link from the run")
        );
        Ok((store, run, records))
    }

    fn label(&self, method: &Method, form: &Form) -> Result<Reply> {
        let (store, run) = self.workspace.stored_run(form.text("run"))?;
        let (criterion, by) = (form.text("criterion"), form.text("by").trim());
        let labelling = Labelling::new(&store, &run, criterion, by)?;
        if method == Method::POST {
            labelling.record(
                form.required("position")?,
                form.required("passed")?,
                form.text("note"),
                &*self.workspace.ui,
            )?;
            return Ok(see_other(
                "label",
                &["run", "criterion", "by", "from"].map(|name| (name, form.text(name))),
            ));
        }
        let policy = self
            .workspace
            .read_policy(&run.manifest.criteria, &run.manifest.analysis)
            .ok()
            .flatten();
        let (at, mut page) = (form.parsed("at"), Vec::new());
        let screen = LabellingScreen {
            to_label: labelling.next(at.or(form.parsed("from")).unwrap_or(0), at.is_some())?,
            thresholds: policy
                .as_ref()
                .and_then(|policy| policy.judge_thresholds)
                .unwrap_or_default(),
            confidence: policy.map_or(Policy::DEFAULT_CONFIDENCE, |policy| policy.confidence_level),
            run: &run,
            criterion,
            by,
        };
        html::write_labelling(&screen, &mut page)?;
        Ok(Reply::Content(StatusCode::OK, HTML, page))
    }
}

fn key_of(form: &Form) -> [String; 2] {
    ["run", "baseline"].map(|name| form.text(name).into())
}

fn see_other(screen: &str, fields: &[(&str, &str)]) -> Reply {
    Reply::SeeOther(format!(
        "{screen}?{}",
        form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
    ))
}
