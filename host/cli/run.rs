//! `oloproof run`.

use std::collections::HashSet;
use std::io::{self, IsTerminal};

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::estimate::estimate;
use super::failure::{RUN_STOPPED, error_event};
use super::interrupts::Interrupts;
use super::shared::{Common, PolicyChoice, SystemChoice, Trust};
use crate::decision::{Policy, Subject, exit_code, why_every_case_runs};
use crate::engine::{Job, Observer, Referee, Stop, StopCause};
use crate::evidence::{Digest, Event, Run, RunStatus, Suite, count_of};
use crate::lineup::Lineup;
use crate::project::{Config, Project, Selection, SystemKind};
use crate::report::run::{age_of_answers, cache_use};
use crate::report::summary::Summary;
use crate::report::{Channel, EventStream, LiveView, json_line};
use crate::store::{Store, SuiteId};
use crate::subjects::{self, Stopper};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    system: SystemChoice,
    /// Compare with this earlier run too, and decide the policy's comparisons
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    #[command(flatten)]
    selection: Selection,
    /// Call the system and the judges for every case, even those that they have seen before
    #[arg(long)]
    no_cache: bool,
    /// Say what the run would call and cost, and call nothing
    #[arg(long)]
    estimate: bool,
    #[command(flatten)]
    trust: Trust,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    super::block_on(run(arguments))
}

async fn run(arguments: &Arguments) -> Result<u8> {
    let common = &arguments.common;
    let interrupts = Interrupts::listen(common.json)?;

    let config = Config::load(&common.config)?;
    let policy = arguments
        .policy
        .for_project(&common.config, &config)?
        .filter(|_| !arguments.selection.is_a_part());
    let baseline = arguments
        .baseline
        .as_ref()
        .map(|name| common.stored_run(name))
        .transpose()?
        .map(|(_, run)| run);
    let (mut project, lineup) = arguments.system.open(config, &arguments.trust).await?;
    project.dataset.selection = arguments.selection.clone();
    let config = &project.config;
    if arguments.estimate {
        let estimate = estimate(&project, &lineup, !arguments.no_cache)?;
        Channel::Stdout.print(&if common.json { json_line(&estimate) } else { estimate.text() })?;
        return Ok(exit_code::OK);
    }
    lineup.network.check(config)?;
    let suite = check_dataset(&project, &lineup)?;
    let store = Store::create(&config.root)?;
    // One that has loaded before may not be needed at all.
    for callee in lineup.callees() {
        if !store.is_verified(callee.digest(), callee.limits_digest())? {
            callee.verify().await?;
            store.mark_verified(callee.digest(), callee.limits_digest())?;
        }
    }
    let suite_id = store_suite(&store, &project, &suite)?;

    let manifest = lineup.manifest(&project, suite, policy.as_ref(), baseline.as_ref())?;
    if let Some(baseline) = &baseline {
        subjects::check_comparable(&store, (&manifest, suite_id), baseline, &[])?;
    }
    let stop = interrupts.redirect();
    let (mut run, _heartbeat) = store.start_run(suite_id, manifest)?;
    let mut stopper = stopper(&store, &run, policy.as_ref())?;
    let mut audience = Audience::gather(&run, &stop, common.json);
    let job = Job {
        store: &store,
        run: &run,
        suite: suite_id,
        system: lineup.system,
        judges: lineup.judges,
        concurrency: config.concurrency,
        retries: config.retries,
        meter: lineup.network.meter.clone(),
        referee: stopper.as_mut().map(|stopper| stopper as &mut dyn Referee),
        use_cache: !arguments.no_cache,
        stop: stop.clone(),
    };
    let totals = job.carry_out(&mut audience).await;
    audience.live = None;
    run.spent = Some(lineup.network.meter.spent());

    let calls_saved = stopper.map_or(0, |stopper| stopper.subject.observations.calls_not_made());
    (run.status, run.stop_cause) = match stop.cause() {
        Some(StopCause::Decided) if calls_saved > 0 => (RunStatus::DecidedEarly, None),
        Some(StopCause::Decided) | None => (RunStatus::Decided, None),
        Some(cause) => (cause.status(), Some(cause.to_string())),
    };
    let subject = subjects::of_run(&store, run)?;
    let summary = conclude(&store, &subject, policy.as_ref(), &mut audience)?;
    audience.dismiss(&subject.run)?;

    let mut notes = cache_use(totals);
    if let SystemKind::Http(_) = config.system.kind {
        notes.extend(
            store
                .oldest_reused_answer(&subject.run)?
                .map(|oldest| age_of_answers(&subject.run, oldest)),
        );
    }
    if config.is_native() && totals.cached > 0 {
        notes += "The cache follows the files that Python opened. List any other that the app depends on in `system.files`.\n";
    }
    if summary.has_failures() {
        notes += &format!(
            "See what went wrong: oloproof inspect latest --failures{}\n",
            common.config_flag()
        );
    }
    let channel = if common.json { Channel::Stderr } else { Channel::Stdout };
    channel.print(&(summary.text(channel.width()) + &notes))?;
    Ok(summary.exit_code().unwrap_or(exit_code::OK))
}

fn check_dataset(project: &Project, lineup: &Lineup) -> Result<Suite> {
    let mut inputs = HashSet::new();
    let reading = lineup.check_dataset(project, |case| {
        inputs.insert(Digest::of_json("input/v1", &case.input).0.first_chunk::<8>().copied());
        Ok(())
    })?;
    let mut warnings = String::new();
    if reading.unnamed > 0 {
        warnings += &format!(
            "Warning: {} without an `id` will be named by content, so an edit renames the case.\n",
            count_of(reading.unnamed, "row")
        );
    }
    let copies = reading.suite.cases - inputs.len() as u64;
    if copies > 0 && !reading.suite.is_grouped {
        warnings += &format!(
            "Warning: another case has the same input as {}. Copies make intervals too narrow; \
             remove them, or give them one `group_id`.\n",
            count_of(copies, "case")
        );
    }
    Channel::Stderr.print(&warnings)?;
    Ok(reading.suite)
}

fn stopper<'a>(
    store: &Store,
    run: &Run,
    policy: Option<&'a Policy>,
) -> Result<Option<Stopper<'a>>> {
    let Some(policy) = policy.filter(|policy| policy.early_stopping.is_some()) else {
        return Ok(None);
    };
    let subject = subjects::of_run(store, run.clone())?;
    if let Some(reason) = why_every_case_runs(&subject, policy) {
        Channel::Stderr
            .print(&format!("Every case will run despite `early_stopping`, because {reason}.\n"))?;
    }
    Ok(Stopper::new(subject, policy))
}

fn store_suite(store: &Store, project: &Project, suite: &Suite) -> Result<SuiteId> {
    if let Some(id) = store.find_suite(suite)? {
        return Ok(id);
    }
    let batch = store.batch()?;
    let id = batch.add_suite(suite, |add_case| {
        if project.dataset.read(add_case)?.suite != *suite {
            let dataset = &project.config.dataset.path;
            return Err(dataset.error("changed while it was being read", "run again").into());
        }
        Ok(())
    })?;
    batch.commit()?;
    Ok(id)
}

/// Decides a complete run, records how it ended, and only then says so.
fn conclude<'a>(
    store: &Store,
    subject: &'a Subject,
    policy: Option<&Policy>,
    audience: &mut Audience,
) -> Result<Summary<'a>> {
    let run = &subject.run;
    let mut summary = subjects::summarize(store, subject, policy)?;
    if let Some(policy) = policy.filter(|_| run.status.is_complete()) {
        summary.verdict = subjects::decide(store, subject, policy, &summary.figures)?;
    }
    let document = summary.verdict.as_ref().map(|verdict| json!(verdict));
    store.finish_run(run, document.as_ref())?;

    if run.status.is_complete() {
        audience.event(&Event::RunPhaseChanged { status: RunStatus::Analyzing });
        audience.event(&match document {
            Some(verdict) => Event::RunDecided { verdict },
            None => Event::RunExplored {
                decided: false,
                ci: std::env::var_os("CI").is_some(),
                words: summary.findings_in_words(),
            },
        });
    }
    audience.event(&Event::finished(run, summary.exit_code()));
    Ok(summary)
}

/// Whoever is following the run.
struct Audience {
    live: Option<LiveView>,
    stream: Option<EventStream>,
}

impl Audience {
    fn gather(run: &Run, stop: &Stop, json: bool) -> Self {
        // Events that scroll through the same screen would tear the view.
        let screen_is_free = !(json && io::stdout().is_terminal());
        let mut audience = Self {
            live: screen_is_free.then(|| LiveView::start(&run.manifest)).flatten(),
            stream: json.then(|| EventStream::start(&run.id, stop)),
        };
        let Suite { digest, cases, .. } = run.manifest.suite;
        audience.event(&Event::RunPhaseChanged { status: RunStatus::Running });
        audience.event(&Event::RunStarted { suite_digest: digest, cases });
        audience
    }

    fn dismiss(self, run: &Run) -> Result<()> {
        let error = (run.stop_cause.as_ref())
            .map(|cause| error_event(RUN_STOPPED, cause, exit_code::INCOMPLETE));
        self.stream.map_or(Ok(()), |stream| stream.finish(&error.unwrap_or_default()))
    }
}

impl Observer for Audience {
    fn event(&mut self, event: &Event) {
        if let Some(live) = &self.live {
            live.event(event);
        }
        if let Some(stream) = &mut self.stream {
            stream.event(event);
        }
    }

    fn flush(&mut self) {
        if let Some(stream) = &mut self.stream {
            stream.flush();
        }
    }
}
