//! Formats the output of `check`, as text and as JSON.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::cases;
use crate::app::CheckedProject;
use crate::decision::{Feasibility, exit_code};
use crate::engine::IdleResults;
use crate::evidence::{CaseRecord, Criterion, Price, count_of, printable};
use crate::project::{GuestConfig, Limits, Role, Target};
use crate::toolchain::Program;

const MOST_LISTED: usize = 20;

/// What `check` shows: each guest's grants, the case that was tried, and each rule's feasibility.
pub struct CheckReport<'a> {
    project: &'a str,
    /// The system's name, if it is one of several.
    system: Option<&'a str>,
    cases: u64,
    guests: Vec<GuestView>,
    rules: &'a [Feasibility],
    criteria: &'a [Criterion],
    pricing: &'a [Price],
    /// The project's network access, worded as in the consent prompt.
    reaches: BTreeSet<String>,
    sandboxed: bool,
    trial: Option<&'a CaseRecord>,
    idle_agent: Option<&'a IdleResults>,
    exit_code: u8,
}

#[derive(Serialize)]
struct GuestView {
    role: Role,
    name: String,
    code: String,
    imports: Vec<Import>,
    files: Vec<String>,
    timeout_s: f64,
    memory_mb: u32,
    output_mb: u32,
}

#[derive(Serialize)]
struct Import {
    package: String,
    granted: String,
}

impl GuestView {
    fn new(name: &str, program: &Program, interfaces: &[String]) -> Self {
        let is_hosts_own =
            |path: &&str| path.starts_with(".oloproof/") || path.contains("__pycache__/");
        let files: Vec<String> =
            program.files.paths().filter(|path| !is_hosts_own(path)).map(Into::into).collect();
        let variables: Vec<&str> = program.settings.env.keys().map(String::as_str).collect();
        let origins: Vec<&str> = (program
            .settings
            .network
            .iter()
            .chain(program.settings.providers.iter().map(|it| &it.endpoint.target)))
        .map(|target| target.origin.as_str())
        .collect();
        let models: Vec<&str> = program.settings.models.keys().map(String::as_str).collect();
        let granted = |package: &str| match package {
            "wasi:filesystem" if files.is_empty() => "denied: no file is granted".into(),
            "wasi:filesystem" => format!("{}, read-only", count_of(files.len() as u64, "file")),
            "wasi:cli" if variables.is_empty() => "its log, and no variable".into(),
            "wasi:cli" => format!("its log, and the variables {}", variables.join(", ")),
            "wasi:clocks" | "wasi:io" | "wasi:random" | "oloproof:eval/recorder" => {
                "always given".into()
            }
            "oloproof:eval/tools" if program.settings.role == Role::System => {
                "the tools of any `environment`".into()
            }
            "wasi:http" if !origins.is_empty() => origins.join(", "),
            "oloproof:eval/models" if !models.is_empty() => models.join(", "),
            _ => "denied".into(),
        };
        let packages: BTreeSet<&str> =
            interfaces.iter().filter_map(|name| package_of(name)).collect();
        let Limits { timeout, memory_mb, output_mb, .. } = program.settings.limits;
        Self {
            role: program.settings.role,
            name: name.into(),
            code: program.settings.code.named().written.clone(),
            imports: (packages.into_iter())
                .map(|package| Import { package: package.into(), granted: granted(package) })
                .collect(),
            files,
            timeout_s: timeout.as_secs_f64(),
            memory_mb,
            output_mb,
        }
    }

    fn lines(&self) -> Vec<String> {
        let Self { role, name, code, timeout_s, memory_mb, output_mb, .. } = self;
        let mut lines = vec![
            match role {
                Role::System | Role::Judge => format!("{} {name}: {code}", role.world()),
                _ => format!("{name}: {code}"),
            },
            format!("  limits: {timeout_s} s, {memory_mb} MB of memory, {output_mb} MB of output"),
            format!("  {:<26}granted", "imports"),
        ];
        let imports = self.imports.iter();
        lines.extend(imports.map(|import| format!("    {:<24}{}", import.package, import.granted)));
        lines.push(format!("  sees {}", count_of(self.files.len() as u64, "file")));
        lines.extend(self.files.iter().take(MOST_LISTED).map(|file| format!("    {file}")));
        if self.files.len() > MOST_LISTED {
            lines
                .push(format!("    and {} more; --json lists all", self.files.len() - MOST_LISTED));
        }
        lines
    }
}

/// Returns the name under which an import is granted: the package for WASI, and the interface for
/// our own. Returns `None` for the interface of types, which grants nothing.
fn package_of(interface: &str) -> Option<&str> {
    let name = interface.split('@').next()?;
    match name.split_once('/') {
        Some(("oloproof:eval", "types")) => None,
        Some((package, _)) if package.starts_with("wasi:") => Some(package),
        _ => Some(name),
    }
}

impl<'a> CheckReport<'a> {
    pub fn new(checked: &'a CheckedProject) -> Self {
        let CheckedProject { config, plan, .. } = checked;
        let view = |(program, imports): (&Arc<Program>, &Vec<String>)| {
            let GuestConfig { role, name, .. } = &program.settings;
            GuestView::new(
                if *role == Role::System { &plan.system_name } else { name },
                program,
                imports,
            )
        };
        Self {
            project: &config.project,
            system: checked.plan.is_entrant.then_some(&checked.plan.system_name),
            cases: checked.cases,
            guests: plan.programs.iter().zip(&checked.imports).map(view).collect(),
            rules: &checked.rules,
            criteria: &plan.criteria,
            pricing: &config.pricing,
            reaches: config.targets().iter().flat_map(Target::requests).collect(),
            sandboxed: !plan.is_native,
            trial: checked.trial.as_ref(),
            idle_agent: checked.idle_agent.as_ref(),
            exit_code: checked.exit_code(),
        }
    }

    pub fn text(&self) -> String {
        let shown = |lines: Vec<String>| lines.iter().map(|line| printable(line) + "\n").collect();
        let system = self.system.map(|name| format!(", system {name}")).unwrap_or_default();
        let heading = format!("project {}{system}: {}", self.project, count_of(self.cases, "case"));
        let native = (!self.sandboxed).then(|| "  its system is not sandboxed".into());
        let reaches = self.reaches.iter().map(|words| format!("  it may {words}"));
        let mut parts: Vec<String> =
            vec![shown([heading].into_iter().chain(native).chain(reaches).collect())];
        parts.extend(self.guests.iter().map(|guest| shown(guest.lines())));
        parts.extend(
            self.trial.iter().map(|trial| cases::whole(trial, self.criteria, self.pricing)),
        );
        parts.extend(self.idle_agent.map(|idle| shown(idle_lines(idle))));
        parts.push(match self.rules.is_empty() {
            true => "There is no policy, so a run would decide nothing.\n".into(),
            false => super::plan::feasibility(self.rules),
        });
        parts.push(match self.exit_code {
            exit_code::OK => "The project is ready to run.\n".into(),
            _ => "The project is valid, but a case that was tried met an error.\n".into(),
        });
        parts.join("\n")
    }

    pub fn document(&self) -> Value {
        json!({
            "project": self.project,
            "system": self.system,
            "cases": self.cases,
            "sandboxed": self.sandboxed,
            "network": self.reaches,
            "guests": self.guests,
            "trial": self.trial.map(|trial| cases::document(trial, self.criteria, self.pricing)),
            "idle_agent": self.idle_agent,
            "rules": self.rules,
            "exit_code": self.exit_code,
        })
    }
}

fn idle_lines(IdleResults { cases, passed, criteria, errors }: &IdleResults) -> Vec<String> {
    let share = |passed: u64| {
        format!(
            "{passed} of {} ({:.0}%)",
            count_of(*cases, "case"),
            100.0 * passed as f64 / *cases as f64
        )
    };
    let mut lines = Vec::from_iter((!criteria.is_empty()).then(|| {
        format!(
            "An agent that does nothing would pass {}, going by these criteria:",
            share(*passed)
        )
    }));
    lines.extend(criteria.iter().map(|(name, passed)| format!("  {name}: {}", share(*passed))));
    lines.extend(
        errors
            .iter()
            .take(MOST_LISTED)
            .map(|(id, why)| format!("The case {id} cannot be judged: {why}")),
    );
    lines.extend(
        (errors.len() > MOST_LISTED)
            .then(|| format!("Nor can {} more; --json lists all.", errors.len() - MOST_LISTED)),
    );
    lines
}
