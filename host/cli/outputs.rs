//! The flags that ask for reports, made from the table of formats.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::app::{Conclusion, Ranking, Summary};
use crate::decision::exit_code;
use crate::evidence::BadInput;
use crate::report::{
    Channel, Destination, FORMATS, Format, OutputFile, RankingReport, Report, json_line,
};
use crate::store::Store;

/// The reports that were asked for. The flags are those of the formats that can hold what the
/// command makes: runs, rankings or either.
pub struct OutputChoice<const RUNS: bool = true, const RANKINGS: bool = false> {
    summary: Option<&'static Format>,
    /// The report files to write, each with its format, its signature and its path.
    files: Vec<(&'static Format, &'static str, PathBuf)>,
    with_content: bool,
}

impl<const RUNS: bool, const RANKINGS: bool> Args for OutputChoice<RUNS, RANKINGS> {
    fn augment_args(command: Command) -> Command {
        let on_stdout =
            Self::formats().filter(|format| matches!(format.destination, Destination::Stdout));
        let summary = Arg::new("summary")
            .long("summary")
            .value_name("FORMAT")
            .value_parser(Vec::from_iter(on_stdout.map(|format| format.name)))
            .conflicts_with("json")
            .help(
                "Print a summary for a CI job or a pull request. The tables go to standard error",
            );
        let files = Self::formats().filter_map(|Format { name, destination, .. }| {
            let Destination::File { help, .. } = destination else { return None };
            Some(
                Arg::new(name)
                    .long(name)
                    .value_name("FILE")
                    .value_parser(value_parser!(PathBuf))
                    .help(help),
            )
        });
        let with_content = Arg::new("include_content")
            .long("include-content")
            .action(ArgAction::SetTrue)
            .help("Put inputs, outputs, rationales and error messages into these reports");
        command.next_help_heading("Reports").arg(summary).args(files).arg(with_content)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const RUNS: bool, const RANKINGS: bool> FromArgMatches for OutputChoice<RUNS, RANKINGS> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let summary = matches.get_one::<String>("summary");
        let file = |format: &'static Format| {
            let Destination::File { signature, .. } = format.destination else { return None };
            Some((format, signature, matches.get_one::<PathBuf>(format.name)?.clone()))
        };
        Ok(Self {
            summary: Self::formats().find(|format| summary.is_some_and(|name| name == format.name)),
            files: Self::formats().filter_map(file).collect(),
            with_content: matches.get_flag("include_content"),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|choice| *self = choice)
    }
}

impl<const RUNS: bool, const RANKINGS: bool> OutputChoice<RUNS, RANKINGS> {
    fn formats() -> impl Iterator<Item = &'static Format> {
        FORMATS.iter().filter(|format| {
            (RUNS && format.write.is_some()) || (RANKINGS && format.write_ranking.is_some())
        })
    }

    /// Like [`Self::check`], for a command that has only now learnt what it makes.
    pub fn check_for(&self, is_ranking: bool) -> Result<Outputs, BadInput> {
        let (problem, fix) = match is_ranking {
            true => (
                "a ranking decides no rule, so it has no such report",
                "choose one system with --system NAME",
            ),
            false => (
                "this report is for a ranking of several systems",
                "use `oloproof export` for the cases of one run",
            ),
        };
        let fits = |format: &Format| {
            if is_ranking { format.write_ranking.is_some() } else { format.write.is_some() }
        };
        match self.files.iter().find(|(format, ..)| !fits(format)) {
            Some((format, ..)) => Err(BadInput::new(format!("--{}", format.name), problem, fix)),
            None => self.check(),
        }
    }
    pub fn is_any(&self) -> bool {
        self.summary.is_some() || !self.files.is_empty()
    }

    /// Checks that each file can be written, so that a bad path costs no call.
    pub fn check(&self) -> Result<Outputs, BadInput> {
        let mut files = Vec::new();
        for (index, (format, signature, path)) in self.files.iter().enumerate() {
            if self.files[index + 1..].iter().any(|(.., other)| other == path) {
                return Err(BadInput::new(
                    path.display(),
                    "two reports would go there",
                    "name two files",
                ));
            }
            files.push((*format, OutputFile::check(path, signature)?));
        }
        Ok(Outputs { summary: self.summary, files, with_content: self.with_content })
    }
}

/// Reports that are known to be writable.
pub struct Outputs {
    summary: Option<&'static Format>,
    files: Vec<(&'static Format, OutputFile)>,
    with_content: bool,
}

impl Outputs {
    /// Where the command prints its tables.
    pub fn channel(&self) -> Channel {
        if self.summary.is_some() { Channel::Stderr } else { Channel::Stdout }
    }

    /// Prints the summary of a run that was made without events, and writes the reports.
    pub fn print_and_write(&self, conclusion: &Conclusion, json: bool) -> Result<u8> {
        let summary = &conclusion.summary;
        self.channel().print(&match json {
            true => json_line(&summary.document()),
            false => summary.text(self.channel().width()),
        })?;
        self.write(conclusion, self.exit_code(summary))
    }

    /// The exit code of a command that made a run.
    pub fn exit_code(&self, summary: &Summary) -> u8 {
        self.checked(summary, summary.exit_code().unwrap_or(exit_code::OK))
    }

    /// Amends a command's exit code. A check in CI must not be green if a whole run decided nothing.
    pub fn checked(&self, summary: &Summary, code: u8) -> u8 {
        let mut formats =
            self.summary.into_iter().chain(self.files.iter().map(|(format, _)| *format));
        let is_undecided =
            code == exit_code::OK && summary.decision.is_none() && !summary.results.is_subset();
        if is_undecided && formats.any(|format| format.is_a_check) {
            exit_code::UNDECIDED
        } else {
            code
        }
    }

    /// Writes the reports, and hands back the command's `exit_code`.
    pub fn write(&self, Conclusion { store, summary }: &Conclusion, exit_code: u8) -> Result<u8> {
        let report = Report { store, summary, exit_code, with_content: self.with_content };
        self.write_each(&report, |format| format.write).map(|()| exit_code)
    }

    /// Prints a ranking and writes its reports, and returns the command's exit code. The tables go to
    /// `tables`, if anywhere.
    pub fn print_ranking(
        &self,
        store: &Store,
        ranking: &Ranking,
        json: bool,
        tables: Option<Channel>,
    ) -> Result<u8> {
        tables.map_or(Ok(()), |channel| channel.print(&ranking.text(channel.width())))?;
        if json {
            Channel::Stdout.print(&json_line(ranking))?;
        }
        self.write_each(
            &RankingReport { store, ranking, with_content: self.with_content },
            |format| format.write_ranking,
        )?;
        Ok(ranking.exit_code())
    }

    fn write_each<Data, Writer: Fn(&Data, &mut dyn Write) -> Result<()>>(
        &self,
        data: &Data,
        writer: impl Fn(&Format) -> Option<Writer>,
    ) -> Result<()> {
        if let Some(write) = self.summary.and_then(&writer) {
            let mut text = Vec::new();
            write(data, &mut text)?;
            Channel::Stdout.print(str::from_utf8(&text)?)?;
        }
        for (format, file) in &self.files {
            writer(format).map_or(Ok(()), |write| file.write(|out| write(data, out)))?;
        }
        Ok(())
    }
}
