//! A system that is any program, started once for each case outside the sandbox. It reads the
//! case's input on standard input, and prints its answer.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::LoadContext;
use super::config::{Definition, Kind, Load};
use super::surroundings::Surroundings;
use crate::calls::{CallContext, Callee, Gateway, Loopback, Session, Task};
use crate::evidence::{Attempt, BadInput, Digest, failed_exit, printed_answer};
use crate::files::{Keys, NamedPath, digest_of_file};
use crate::net::{Redactor, reject_if_redacted};
use crate::platform::input_files;
use crate::platform::processes::Process;
use crate::project::{Limits, MOST_OUTPUT_MB, Needs, ProviderGrant, Section, providers_schema};
use crate::sandbox::{self, Log};

pub const KIND: Kind = Kind {
    key: "command",
    keys: || Keys::of::<RawCommand>().with("providers", providers_schema()),
    read,
};

#[derive(Deserialize, JsonSchema)]
struct RawCommand {
    /// The program and its arguments. No shell reads them.
    command: Vec<String>,
    /// Added to your own environment variables.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// For one attempt. The default is 120.
    timeout_s: Option<f64>,
    /// The default is 4.
    output_mb: Option<u32>,
}

#[derive(Clone)]
struct CommandConfig {
    words: Vec<String>,
    /// The command as one line, and where it is written.
    named: NamedPath,
    env: BTreeMap<String, String>,
    providers: Vec<ProviderGrant>,
    limits: Limits,
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let Section { document, key, models } = section;
    let RawCommand { command: words, env, timeout_s, output_mb } = section.read()?;
    section.require(
        "command",
        !words.is_empty(),
        "a program and its arguments, such as `[node, eval.mjs]`",
    )?;
    let Limits { timeout, output_mb: usual_mb, .. } = Limits::DEFAULT;
    let output_mb = output_mb.unwrap_or(usual_mb);
    section.require(
        "output_mb",
        (1..=MOST_OUTPUT_MB).contains(&output_mb),
        &format!("a whole number from 1 to {MOST_OUTPUT_MB}"),
    )?;
    let timeout =
        document.seconds(&key.child("timeout_s"), timeout_s.unwrap_or(timeout.as_secs_f64()))?;
    let providers = (models.read_providers)(document, &key.child("providers"))?;
    let named = NamedPath {
        written: json!(words).to_string(),
        place: document.place(&key.child("command")),
    };
    let needs = Needs {
        commands: vec![named.clone()],
        targets: providers.iter().map(|grant| grant.endpoint.keyed_target()).collect(),
        ..Needs::default()
    };
    let limits = Limits { timeout, output_mb, ..Limits::DEFAULT };
    Ok(Definition::new(needs, CommandConfig { words, named, env, providers, limits }))
}

#[async_trait]
impl Load for CommandConfig {
    async fn load(&self, context: LoadContext<'_, '_>) -> Result<Arc<dyn Callee>> {
        let LoadContext { label, loader, .. } = context;
        let root = loader.config.root.clone();
        let Surroundings { mut environment, redactor, settings_from_file } =
            Surroundings::of(loader.variables);
        environment.extend(self.env.clone());
        // Its answers are never reused. The digest only tells a run of other code from this one.
        let files = self.words.iter().map(|word| digest_of_file(&root.join(word)).ok());
        let identity = json!({
            "label": label,
            "command": self.words,
            "files": Vec::from_iter(files),
            "env": self.env,
            "dotenv": settings_from_file,
            "providers": Vec::from_iter(self.providers.iter().map(ProviderGrant::identity)),
        });
        Ok(Arc::new(CommandSystem {
            digest: Digest::of_json("command-system/v1", &identity),
            gateway: Loopback::start(
                Gateway::new(&self.providers, loader.network),
                loader.episode.environment.is_some(),
            )
            .await?,
            config: self.clone(),
            root,
            environment,
            redactor,
        }))
    }
}

struct CommandSystem {
    digest: Digest,
    config: CommandConfig,
    root: PathBuf,
    environment: BTreeMap<String, String>,
    redactor: Redactor,
    gateway: Loopback,
}

impl CommandSystem {
    fn program(&self) -> Result<PathBuf, BadInput> {
        let CommandConfig { words, named, env, .. } = &self.config;
        let path = env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
        which::which_in(&words[0], path, &self.root).map_err(|_| {
            named.error(
                "names a program that cannot be found",
                "install it, and write each argument as an item of the list",
            )
        })
    }

    fn start(&self, variables: Vec<(String, String)>) -> Result<Process, BadInput> {
        let CommandConfig { words, named, .. } = &self.config;
        let mut command = Command::new(self.program()?);
        command.args(&words[1..]).current_dir(&self.root).envs(&self.environment).envs(variables);
        Process::start(&mut command).map_err(|error| {
            let fix = "check that it runs in a terminal";
            named.error(format!("cannot be run: {error}"), fix)
        })
    }

    fn attempt_from(&self, status: ExitStatus, mut output: Vec<u8>, log: &str) -> Attempt {
        if !status.success() {
            return failed_exit(status.code(), &status.to_string(), log);
        }
        let redacted = self.redactor.output(&mut output);
        let is_redacted = redacted == Ok(true);
        let attempt = Attempt::of(Ok(output)).and_then(|output| redacted.map(|_| output));
        reject_if_redacted(attempt.and_then(printed_answer), is_redacted)
    }
}

#[async_trait]
impl Callee for CommandSystem {
    fn digest(&self) -> Digest {
        self.digest
    }

    fn limits_digest(&self) -> Digest {
        self.config.limits.digest()
    }

    fn keeps_failures(&self) -> bool {
        true
    }

    fn should_report_usage(&self) -> bool {
        self.config.providers.is_empty()
    }

    async fn verify(&self) -> Result<()> {
        Ok(self.program().map(drop)?)
    }

    async fn session(&self, _task: &Task) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Session for &CommandSystem {
    async fn attempt(&mut self, context: &Arc<CallContext>) -> Result<Attempt> {
        let CommandConfig { limits, providers, .. } = &self.config;
        // With `providers`, the calls that it makes are counted themselves.
        if providers.is_empty() {
            context.meter().count_call()?;
        }
        let input = input_files::with_real_paths(&context.task.input)? + "\n";
        let (pass, stopwatch) = (self.gateway.pass(), context.clock().stopwatch());
        pass.set_case(Some(context));
        let mut process = self.start(pass.environment.clone())?;
        let child = &mut process.child;
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            anyhow::bail!("the command has no pipes");
        };
        let (log, mut output, most_bytes) =
            (Log::default(), Vec::new(), limits.output_bytes() as u64);
        // Each part ends in an error only if the others need not be waited for.
        let exchange = async {
            tokio::try_join!(
                async {
                    // A program may end without reading its input.
                    let _ = stdin.write_all(input.as_bytes()).await;
                    drop(stdin);
                    Ok(())
                },
                async {
                    let length =
                        stdout.take(most_bytes + 1).read_to_end(&mut output).await.unwrap_or(0);
                    if length as u64 > most_bytes {
                        Err(sandbox::output_too_large(limits))
                    } else {
                        Ok(())
                    }
                },
                async {
                    let mut chunk = vec![0; 8192];
                    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
                        log.append(&chunk[..length]);
                    }
                    Ok(())
                },
                async {
                    let status = process.child.wait().await;
                    // Its children would keep the pipes open.
                    process.kill();
                    Ok(status)
                },
            )
        };
        let ended = tokio::select! {
            biased;
            () = stopwatch.reaches(limits.timeout) => Err(sandbox::timed_out(limits)),
            ended = exchange => ended,
        };
        drop((process, pass));

        let log = self.redactor.text(&log.take());
        let attempt = match ended {
            Ok((.., status)) => self.attempt_from(status?, output, &log),
            Err(failure) => Attempt::of(Err(failure)),
        };
        Ok(Attempt { log, ..attempt })
    }
}
