//! What runs when a guest is imported, and the snapshot that its cases then start from.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::packages::install;
use crate::support::server::yes;
use crate::support::{Output, Project, Server, passing};

/// Runs five cases, and counts the distinct values at each place of the list that they `found`.
fn distinct(project: &Project) -> Vec<usize> {
    project
        .write("note.txt", "a")
        .system("files: [note.txt]")
        .cases(&passing(5, json!({})))
        .run("run")
        .exits(0);
    let outputs = Vec::from_iter((0..5).map(|id| project.output(id)["found"].take()));
    let places = 0..outputs[0].as_array().unwrap().len();
    places
        .map(|at| BTreeSet::from_iter(outputs.iter().map(|found| found[at].to_string())).len())
        .collect()
}

#[test]
fn an_import_is_paid_once_and_nothing_of_a_case_survives_into_the_next() {
    let app = "import copy, os, random, time
imported, started = os.urandom(8).hex(), time.monotonic()
seen, loose, fixed, copied = [], random.Random(), random.Random(1), copy.deepcopy(random.Random(1))
saved = random.getstate(); random.seed(1); random.setstate(saved)
def answer(case):
    seen.append(1)
    assert time.monotonic() > started and open('note.txt').read() == 'a'
    return {'label': 'yes', 'found': [imported, len(seen), fixed.random(), copied.random(), loose.random(), random.random()]}";
    assert_eq!(distinct(&Project::python(app)), [1, 1, 1, 1, 5, 5]);
    // A snapshot cannot hold an open file.
    assert_eq!(
        distinct(&Project::python(&format!("kept = open('note.txt')\n{app}"))),
        [5, 1, 1, 1, 5, 5]
    );
}

#[test]
#[ignore = "needs Node.js"]
fn the_top_level_of_javascript_runs_once_unless_it_does_what_a_snapshot_cannot_hold() {
    let server = Server::start(|_| yes());
    let app = "import fs from 'node:fs';
const [imported, seen, draw] = [Math.random(), [], Math.random];
console.log(fs.readFileSync('note.txt', 'utf8'), fs.existsSync('absent.txt'));
export async function answer() {
  await new Promise((wake) => setTimeout(wake, 1));
  console.log(fs.readFileSync('note.txt', 'utf8'));
  return { label: 'yes', found: [imported, seen.push(1), draw(), crypto.randomUUID()] };
}";
    let with = |line: &str| {
        let project = Project::python("").trusted();
        project
            .edit("oloproof.yaml", "app:answer", "app.js:answer")
            .write("app.js", format!("{line}\n{app}"));
        project.system(&format!("network: ['{}']", server.origin));
        project
    };
    let plain = with("await new Promise((wake) => setTimeout(wake, 1));");
    assert_eq!(distinct(&plain), [1, 1, 5, 5]);
    assert_eq!(plain.case(0)["execution"]["log"], "a\n");
    assert_eq!(distinct(&with("setInterval(() => {}, 500);")), [5, 1, 5, 5]);
    assert_eq!(
        distinct(&with(&format!("await fetch('{}').catch(() => {{}});", server.origin))),
        [5, 1, 5, 5]
    );
    assert_eq!(server.requests().len(), 5);

    let careless = with("try { fs.readFileSync('prompt.txt') } catch {}");
    careless
        .write("prompt.txt", "")
        .write("note.txt", "")
        .system("files: [note.txt]")
        .run("run")
        .says("add `files: [prompt.txt]`");
    with("for (;;);").system("timeout_s: 1").run("run").exits(3).says("timed out");
}

#[test]
fn an_import_is_held_to_the_guests_limits() {
    for (line, limit, words) in [
        ("while True: pass", "timeout_s: 1", "timed out"),
        ("kept = bytearray(300 << 20)", "memory_mb: 100", "memory"),
    ] {
        Project::python(&format!("{line}\ndef answer(case): return {{'label': 'yes'}}"))
            .system(limit)
            .refuses(&[words]);
    }
}

/// A project whose app imports a package that no cache has seen. It removes that package's snapshots.
struct NewPackage {
    project: Project,
    made_at: SystemTime,
}

impl NewPackage {
    fn new(package: &str, answer: &str) -> Self {
        let app = format!(
            "import random, time, fresh\ndef answer(case):\n    return {{'label': 'yes', 'found': {answer}}}"
        );
        let new = Self {
            project: Project::python(&app).trusted(),
            made_at: SystemTime::now() - Duration::from_secs(1),
        };
        install(
            &new.project,
            "fresh",
            &[],
            &[("fresh.py", &format!("MARK = {:?}\n{package}", new.mark()))],
        );
        new
    }

    fn mark(&self) -> String {
        format!("mark of {}", self.project.path("").display())
    }

    /// The files in the user's cache that hold the package's memory.
    fn snapshots(&self) -> Vec<PathBuf> {
        let folder = self.project.environment()[1].1.join("oloproof/compiled");
        let is_new = |path: &PathBuf| {
            path.metadata().and_then(|it| it.modified()).is_ok_and(|time| time > self.made_at)
        };
        let has_mark = |path: &PathBuf| {
            memchr::memmem::find(&fs::read(path).unwrap_or_default(), self.mark().as_bytes())
                .is_some()
        };
        folder
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(is_new)
            .filter(has_mark)
            .collect()
    }

    /// Kills a run once its diagnostics show `words`.
    fn kill_at(&self, words: &str) {
        let mut run = self.project.command("run -vv --no-cache").spawn().unwrap();
        let mut lines =
            std::io::BufRead::lines(std::io::BufReader::new(run.stderr.take().unwrap()));
        assert!(lines.any(|line| line.unwrap().contains(words)), "no {words:?}");
        run.kill().and_then(|()| run.wait()).unwrap();
    }
}

impl Drop for NewPackage {
    fn drop(&mut self) {
        self.snapshots().iter().for_each(|path| _ = fs::remove_file(path));
    }
}

#[test]
fn a_kill_leaves_no_snapshot_but_a_whole_one_and_a_damaged_one_is_made_again() {
    let new = NewPackage::new("import time; time.sleep(1)", "time.sleep(1)");
    new.kill_at("Importing the installed packages");
    assert_eq!(new.snapshots().len(), 0);
    // By now the project's own snapshot, which is for one run, is in use too.
    new.kill_at("run started");
    let [snapshot] = new.snapshots().try_into().unwrap();
    new.project.run("run").exits(0).never_says("Importing");

    let mut bytes = fs::read(&snapshot).unwrap();
    let at = memchr::memmem::find(&bytes, new.mark().as_bytes()).unwrap();
    bytes[at] ^= 1;
    fs::write(&snapshot, bytes).unwrap();
    new.project.run("run --no-cache").exits(0).says("Importing the installed packages");
}

#[test]
fn a_packages_snapshot_holds_nothing_of_the_project_and_is_made_once_for_all_shards() {
    let server = Server::start(|_| yes());
    let package = "import os\nSAW = os.path.exists('private.txt')";
    let new = NewPackage::new(package, "[fresh.SAW, random.random()]");
    let project = new
        .project
        .write("private.txt", "")
        .system("files: [private.txt]")
        .cases(&passing(8, json!({})));
    let shards = ["1/2", "2/2"]
        .map(|shard| project.command(&format!("run --shard {shard}")).spawn().unwrap());
    let outputs = shards.map(|shard| Output::from(shard.wait_with_output().unwrap()).exits(0));
    assert_eq!(
        outputs.iter().filter(|it| it.stderr.contains("Importing the installed")).count(),
        1
    );
    project.run("merge").exits(0).says("8 / 8 observed");
    let found = Vec::from_iter((0..8).map(|id| project.output(id)["found"].take()));
    assert!(
        found.iter().all(|it| it[0] == false)
            && BTreeSet::from_iter(found.iter().map(|it| it[1].to_string())).len() == 8
    );

    // A package that makes a request gets no snapshot, so its request is made under the project's grants.
    let package = format!(
        "import urllib.request\ntry: SAW = urllib.request.urlopen('{}').status\nexcept OSError: SAW = 'denied'",
        server.origin
    );
    let new = NewPackage::new(&package, "fresh.SAW");
    new.project.run("run").exits(0);
    assert_eq!((new.project.output(0)["found"].take(), server.connections()), (json!("denied"), 0));
    new.project.system(&format!("network: ['{}']", server.origin)).run("run").exits(0);
    assert_eq!(new.project.output(0)["found"], 200);
}
