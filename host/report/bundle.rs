//! The files of `export`, in the layout of the Python Oloproof's bundles.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::{OutputFile, json_line};
use crate::app::{Conclusion, Summary};
use crate::evidence::{
    BadInput, Case, CaseRecord, Criterion, Execution, GLOBAL, JudgmentRecord, JudgmentStatus, Run,
    Spending,
};
use crate::store::{Comparison, Store};

const SIGNATURE: &str = r#"{"schema_version":"v1","#;

/// Writes the bundle of a run or a comparison, by default inside the store's folder. It returns the
/// bundle's folder and its files.
pub fn write(
    Conclusion { store, summary }: &Conclusion,
    comparison: Option<&Comparison>,
    folder: Option<&Path>,
) -> Result<(PathBuf, Vec<OutputFile>)> {
    let id = comparison.map_or(summary.results.run.id.clone(), Comparison::id);
    let folder = folder.map_or_else(|| store.folder().bundle(&id), |named| Ok(named.into()))?;
    OutputFile::refuse_way_out(&folder)?;
    fs::create_dir_all(&folder).map_err(|error| {
        let fix = "name another folder with --output";
        BadInput::new(folder.display(), format!("cannot be created: {error}"), fix)
    })?;
    let file = |name| OutputFile::check(&folder.join(name), SIGNATURE);
    if let Some(comparison) = comparison {
        let file = file("comparison.json")?;
        file.write(|out| write_comparison(summary, comparison, out))?;
        return Ok((folder, vec![file]));
    }
    let (run, cases) = (file("run.json")?, file("cases.jsonl")?);
    run.write(|out| write_run(store, summary, out))?;
    cases.write(|out| write_cases(store, &summary.results.run, out))?;
    Ok((folder, vec![run, cases]))
}

fn write_run(store: &Store, summary: &Summary, out: &mut dyn Write) -> Result<()> {
    let run @ Run { manifest, .. } = &summary.results.run;
    let (metrics, slices): (Vec<_>, Vec<_>) =
        summary.figures.metrics.iter().partition(|metric| metric.scope == GLOBAL);
    let evaluator = |Criterion { name, digest, score_range, .. }: &Criterion| {
        let value_type = if score_range.is_some() { "score" } else { "binary" };
        json!({"id": digest, "criterion": name, "digest": digest, "value_type": value_type, "score_range": score_range})
    };
    let slice_names = manifest.analysis.slices.iter().map(|key| format!("metadata.{}", key.0));
    let document = json_line(&json!({
        "schema_version": "v1",
        "run": {
            "id": run.id,
            "status": run.status,
            "completeness": run.status.completeness(),
            "suite_digest": manifest.suite.digest,
            "system_version_id": manifest.system_digest,
            "evaluator_version_ids": Vec::from_iter(manifest.criteria.iter().map(|criterion| criterion.digest)),
            "metrics": metrics,
            "gate": summary.decision,
            "created_at": run.started_at,
            "slice_names": Vec::from_iter(slice_names),
            "min_slice_support": manifest.analysis.min_slice_support,
            "slice_metrics": slices,
            "is_subset": manifest.is_subset,
            "baseline_id": manifest.baseline,
            "differences": summary.figures.differences,
            "spent": run.spent,
        },
        "system": {
            "id": manifest.system_digest,
            "name": manifest.system_name,
            "version": manifest.system_version,
            "digest": manifest.system_digest,
        },
        "evaluators": Vec::from_iter(manifest.criteria.iter().map(evaluator)),
        "suite": {
            "digest": manifest.suite.digest,
            "scenario_count": manifest.suite.cases,
            "structure": {"has_group_id": manifest.suite.is_grouped},
            "scenarios": [],
        },
    }));
    // The scenarios come last, so that they need not be in memory together.
    const END: &str = "]}}\n";
    out.write_all(&document.as_bytes()[..document.len() - END.len()])?;
    let suite = store.suite_of(run)?;
    for position in 0..manifest.suite.cases {
        let comma = if position == 0 { "" } else { "," };
        write!(
            out,
            "{comma}\n{}",
            json_line(&scenario(&store.case_at(suite, position)?)).trim_end()
        )?;
    }
    Ok(out.write_all(END.as_bytes())?)
}

fn write_cases(store: &Store, run: &Run, out: &mut dyn Write) -> Result<()> {
    store.visit_cases(run, |record| {
        Ok(out.write_all(json_line(&case_line(run, &record)).as_bytes())?)
    })
}

fn write_comparison(summary: &Summary, comparison: &Comparison, out: &mut dyn Write) -> Result<()> {
    let document =
        json!({"schema_version": "v1", "comparison": summary.comparison_document(comparison)});
    Ok(out.write_all(json_line(&document).as_bytes())?)
}

fn scenario(case: &Case) -> Value {
    let mut scenario = json!(case);
    scenario["digest"] = json!(case.digest());
    scenario
}

fn case_line(run: &Run, record: &CaseRecord) -> Value {
    let judged = run.manifest.criteria.iter().zip(&record.judgments);
    let judgments: Map<String, Value> = judged
        .filter_map(|(criterion, judged)| {
            Some((criterion.name.clone(), judgment(criterion, judged)?))
        })
        .collect();
    let artifacts = record.execution.iter().flat_map(|execution| &execution.artifacts);
    let mut by_kind = Map::new();
    for artifact in artifacts {
        let payloads = by_kind.entry(&artifact.kind).or_insert(json!([]));
        payloads
            .as_array_mut()
            .into_iter()
            .for_each(|payloads| payloads.push(artifact.payload.clone()));
    }
    json!({
        "schema_version": "v1",
        "scenario": scenario(&record.case),
        "link": {
            "run_id": run.id,
            "scenario_id": record.case.id,
            "replicate": record.replicate,
            "execution_status": record.execution.as_ref().map(Execution::status),
            "execution_from_cache": record.from_cache,
        },
        "execution": record.execution.as_ref().map(|call| execution(run, call)),
        "judgments": judgments,
        "artifacts": by_kind,
    })
}

fn execution(run: &Run, call: &Execution) -> Value {
    let error = call.answer.as_ref().err();
    json!({
        "system_version_id": run.manifest.system_digest,
        "status": call.status(),
        "output": call.answer.as_ref().ok(),
        "error": error.map(|failure| json!({"type": failure.kind, "message": failure.message})),
        "latency_ms": call.latency_ms,
        "usage": Some(Spending::of(&call.usage, &run.manifest.pricing)).filter(Spending::is_known),
        "retries": call.retries,
        "log": call.log,
    })
}

/// Returns a judgment's JSON document, or `None` if there was no answer to judge.
fn judgment(
    criterion: &Criterion,
    JudgmentRecord { judgment, .. }: &JudgmentRecord,
) -> Option<Value> {
    let detail = &judgment.detail;
    let mut document = json!({
        "evaluator_version_id": criterion.digest,
        "criterion": criterion.name,
        "status": "OK",
        "outcome": null,
        "not_applicable_reason": null,
        "error": null,
    });
    let (status, key, value) = match judgment.status {
        JudgmentStatus::Passed => ("OK", "outcome", json!({"passed": true, "rationale": detail})),
        JudgmentStatus::Failed => ("OK", "outcome", json!({"passed": false, "rationale": detail})),
        JudgmentStatus::Scored => {
            ("OK", "outcome", json!({"score": judgment.score, "rationale": detail}))
        }
        JudgmentStatus::Excluded => ("NOT_APPLICABLE", "not_applicable_reason", json!(detail)),
        JudgmentStatus::JudgeError => {
            ("ERROR", "error", json!({"type": judgment.status, "message": detail}))
        }
        JudgmentStatus::NoAnswer | JudgmentStatus::Outage => return None,
    };
    (document["status"], document[key]) = (json!(status), value);
    Some(document)
}
