//! The store of another machine, and the addresses at which the viewer shows one.

use std::fs;
use std::sync::Arc;

use fastrand::Rng;
use http::Method;
use jiff::Timestamp;
use rusqlite::Connection;
use rusqlite::types::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::{fuzz, mutated, project_of, setting};
use crate::app::{self, RunOptions, SystemChoice, Workspace, results};
use crate::cli::Terminal;
use crate::datasets::Selection;
use crate::view::{Form, Reply, Screens};

const CONFIG: &str = "
project: fuzz
dataset: cases.jsonl
system: {name: a, recorded: {output: input}}
evaluators: [{type: exact_match, criterion: b}]
slices: [metadata.kind]
";

/// A project of four cases, with a run for each of these shards.
fn project_after(shards: &[Option<&str>]) -> (TempDir, Workspace) {
    let (folder, _) = project_of(CONFIG, "cases.jsonl", &[]);
    let case = |id| {
        format!(r#"{{"id": {id}, "input": {id}, "expected": 1, "metadata": {{"kind": "a"}}}}"#)
    };
    fs::write(folder.path().join("cases.jsonl"), [1, 2, 3, 4].map(case).join("\n")).unwrap();
    let workspace = Workspace {
        config: folder.path().join("oloproof.yaml"),
        policy: None,
        systems: SystemChoice::default(),
        is_trusted: false,
        ui: Arc::new(Terminal::default()),
    };
    for shard in shards {
        let mut selection = Selection::default();
        selection.shard = shard.map(|shard| shard.parse().unwrap());
        let options = RunOptions { selection, ..RunOptions::default() };
        let run = app::run(&workspace, workspace.project_file().unwrap(), &options);
        Runtime::new().unwrap().block_on(run).unwrap();
    }
    (folder, workspace)
}

/// Changes one value in a store, as damage that SQLite cannot see would.
fn damage(store: &Connection, chance: &mut Rng) -> rusqlite::Result<String> {
    let table = chance.choice(["runs", "cases", "executions", "results", "judgments"]).unwrap();
    let mut query = store.prepare(&format!("SELECT * FROM {table}"))?;
    let index = chance.usize(..query.column_count());
    let column = query.column_name(index)?.to_owned();
    let values: Vec<Value> =
        query.query_map([], |row| row.get(index))?.collect::<Result<_, _>>()?;
    let old = chance.choice(&values).unwrap();
    let new = match old {
        Value::Text(text) => {
            String::from_utf8_lossy(&mutated(&[text.clone().into()], chance)).into_owned().into()
        }
        Value::Blob(bytes) => mutated(std::slice::from_ref(bytes), chance).into(),
        _ => chance.choice([-1, 0, 1, 7, 1 << 31, i64::MAX]).unwrap().into(),
    };
    store.pragma_update(None, "foreign_keys", false)?;
    store.execute(
        &format!("UPDATE OR IGNORE {table} SET {column} = ? WHERE {column} IS ?"),
        [&new, old],
    )?;
    Ok(format!("{table}.{column} = {new:?}"))
}

#[test]
fn a_damaged_shard_does_not_damage_the_store_that_it_is_merged_into() {
    let (_folder, workspace) = project_after(&[Some("1/1")]);
    let shard = workspace.folder().unwrap().of_shard("1/1".parse().ok()).unwrap().database();
    let (sound, runtime) = (fs::read(&shard).unwrap(), Runtime::new().unwrap());
    let merge = || runtime.block_on(app::merge(&workspace, &[], Timestamp::MIN, None));
    assert!(merge().is_ok());
    let mut chance = Rng::with_seed(setting("FUZZ_SEED", 1));
    for _ in 0..setting("FUZZ_ROUNDS", 500) / 2 {
        fs::write(&shard, &sound).unwrap();
        let Ok(change) = damage(&Connection::open(&shard).unwrap(), &mut chance) else { continue };
        drop(merge());
        let (store, run) = workspace.stored_run("latest").expect(&change);
        store.visit_cases(&run, |_| Ok(())).expect(&change);
        results::of_run(&store, run).expect(&change);
    }
}

#[test]
fn addresses_and_forms_of_the_viewer() {
    let (_folder, workspace) = project_after(&[None, None]);
    let screens = Screens::new(workspace);
    let reply = |request: &[u8]| {
        let request = String::from_utf8_lossy(request);
        let (screen, fields) = request.split_once('?').unwrap_or((&request, ""));
        let (method, screen) =
            screen.strip_prefix('!').map_or((Method::GET, screen), |it| (Method::POST, it));
        screens.reply(&method, screen, &Form::of([fields.as_bytes(), b""]))
    };
    // `!` stands for a POST.
    let samples = [
        "?from=1",
        "run?run=latest&baseline=latest~1",
        "rows?run=latest&search=1&outcome=failed&criterion=0&slice=0&case=1&from=1",
        "compare?run=a&run=latest~1",
        "case?run=a&position=1&baseline=latest~1",
        "image?run=a&position=1&index=0",
        "ranking?run=latest&run=latest~1&from=1",
        "label?run=a&criterion=b&by=model&at=1&from=1",
        "!label?run=a&criterion=b&by=model&position=1&passed=true&note=<pre id=injected>",
        "!regression?run=a&position=1&expected=2",
    ];
    for sample in &samples[..5] {
        assert!(
            !matches!(reply(sample.as_bytes()), Reply::Content(status, ..) if status != 200),
            "{sample}"
        );
    }
    fuzz(&samples, |request| match reply(request) {
        Reply::Content(_, _, page) => {
            assert!(!String::from_utf8_lossy(&page).contains("<pre id=injected>"))
        }
        Reply::SeeOther(address) => assert!(http::HeaderValue::try_from(address).is_ok()),
    });
}
