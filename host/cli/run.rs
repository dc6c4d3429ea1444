//! `oloproof run`.

use std::io::{self, IsTerminal};

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::estimate::estimate;
use super::failure::{RUN_STOPPED, error_event};
use super::interrupts::Interrupts;
use super::shared::{Common, PolicyChoice, SystemChoice, Trust, metrics};
use crate::decision::{self, Metric, Policy, Verdict, exit_code};
use crate::engine::{Job, Observer, Stop};
use crate::evidence::{Event, Run, RunStatus, Suite, count_of};
use crate::lineup::Lineup;
use crate::project::{Config, Project, SystemKind};
use crate::report::run::{Summary, age_of_answers, cache_use, findings_in_words};
use crate::report::{Channel, EventStream, LiveView, json_line};
use crate::store::{Store, SuiteId};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    system: SystemChoice,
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
    let policy = arguments.policy.read(&common.config, &config.criteria())?;
    let (project, lineup) = arguments.system.open(config, &arguments.trust).await?;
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

    let confidence =
        policy.as_ref().map_or(Policy::DEFAULT_CONFIDENCE, |policy| policy.confidence_level);
    let manifest = lineup.manifest(&project, suite, confidence);
    let stop = interrupts.redirect();
    let (mut run, _heartbeat) = store.start_run(suite_id, manifest)?;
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
        use_cache: !arguments.no_cache,
        stop: stop.clone(),
    };
    let totals = job.carry_out(&mut audience).await;
    audience.live = None;
    run.spent = Some(lineup.network.meter.spent());

    (run.status, run.stop_cause) = match stop.cause() {
        Some(cause) => (cause.status(), Some(cause.to_string())),
        None => (RunStatus::Decided, None),
    };
    let metrics = metrics(&store, &run, confidence)?;
    let (verdict, code) = conclude(&store, &run, policy.as_ref(), &metrics, &mut audience)?;
    audience.dismiss(&run)?;
    let mut cache_note = cache_use(totals);
    if let SystemKind::Http(_) = config.system.kind {
        cache_note
            .extend(store.oldest_reused_answer(&run)?.map(|oldest| age_of_answers(&run, oldest)));
    }
    print_report(common, &store, &run, verdict.as_ref(), &metrics, &cache_note)?;
    Ok(code)
}

fn check_dataset(project: &Project, lineup: &Lineup) -> Result<Suite> {
    let reading = lineup.check_dataset(project, |_| Ok(()))?;
    if reading.unnamed > 0 {
        Channel::Stderr.print(&format!(
            "Warning: {} without an `id` will be named by content, so an edit renames the case.\n",
            count_of(reading.unnamed, "row")
        ))?;
    }
    Ok(reading.suite)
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

/// Decides a complete run, records how it ended, and only then says so. Returns the exit code too.
fn conclude(
    store: &Store,
    run: &Run,
    policy: Option<&Policy>,
    metrics: &[Metric],
    audience: &mut Audience,
) -> Result<(Option<Verdict>, u8)> {
    let is_complete = run.status.is_complete();
    let verdict = policy.filter(|_| is_complete).map(|policy| decision::gate(run, policy, metrics));
    let document = verdict.as_ref().map(|verdict| json!(verdict));
    store.finish_run(run, document.as_ref())?;

    if is_complete {
        audience.event(&Event::RunPhaseChanged { status: RunStatus::Analyzing });
        audience.event(&match document {
            Some(verdict) => Event::RunDecided { verdict },
            None => Event::RunExplored {
                decided: false,
                ci: std::env::var_os("CI").is_some(),
                words: findings_in_words(metrics),
            },
        });
    }
    let code = match &verdict {
        Some(verdict) => Some(verdict.exit_code),
        None if !is_complete => Some(exit_code::INCOMPLETE),
        None if metrics.iter().all(|metric| metric.n_observed == 0) => Some(exit_code::UNDECIDED),
        None => None,
    };
    audience.event(&Event::finished(run, code));
    Ok((verdict, code.unwrap_or(exit_code::OK)))
}

fn print_report(
    common: &Common,
    store: &Store,
    run: &Run,
    verdict: Option<&Verdict>,
    metrics: &[Metric],
    cache_note: &str,
) -> Result<()> {
    let channel = if common.json { Channel::Stderr } else { Channel::Stdout };
    let errors = &store.error_causes(run)?;
    let mut text = Summary { run, verdict, metrics, errors }.text(channel.width()) + cache_note;
    if !errors.is_empty() || metrics.iter().any(|metric| metric.observed_failures > 0) {
        text += &format!(
            "See what went wrong: oloproof inspect latest --failures{}\n",
            common.config_flag()
        );
    }
    channel.print(&text)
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
