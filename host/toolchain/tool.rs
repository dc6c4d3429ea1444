//! Running the programs that builds need.

use std::process::{Command, Output, Stdio};

use crate::evidence::BadInput;
use crate::files::NamedPath;
use crate::platform::user_dirs;

const LINES_QUOTED: usize = 12;

/// An external program that a build needs.
#[derive(Clone, Copy)]
pub struct Tool {
    pub program: &'static str,
    /// How to install it, as shown to the user.
    pub install: &'static str,
}

const INSTALL_RUST: &str = "install Rust from https://rustup.rs";
const INSTALL_NODE: &str = "install Node.js 20 or later, such as with `apt install nodejs npm` or \
                            `brew install node`";

pub const CARGO: Tool = Tool { program: "cargo", install: INSTALL_RUST };
pub const RUSTC: Tool = Tool { program: "rustc", install: INSTALL_RUST };
pub const NODE: Tool = Tool { program: "node", install: INSTALL_NODE };
pub const NPM: Tool =
    Tool { program: if cfg!(windows) { "npm.cmd" } else { "npm" }, install: INSTALL_NODE };
pub const PYTHON: Tool = Tool {
    program: if cfg!(windows) { "python" } else { "python3" },
    install: "install Python 3.9 or later, such as with `apt install python3-venv` or \
              `brew install python`",
};
pub const CLANG: Tool = Tool {
    program: "clang",
    install: "run `apt install clang lld wasi-libc libclang-rt-dev-wasm32`, or put the `bin` \
              folder of wasi-sdk first on PATH",
};

pub const GO: Tool =
    Tool { program: "go", install: "install Go 1.21 or later from https://go.dev/dl" };

impl Tool {
    pub fn command(self) -> Command {
        Command::new(self.program)
    }

    /// Runs a build step on the user's own source, and returns its stdout. Its progress and errors
    /// go straight to the user.
    pub fn build(
        self,
        command: &mut Command,
        source: &NamedPath,
        fix: &str,
    ) -> Result<String, BadInput> {
        let output = self.output(command.stderr(Stdio::inherit()), source)?;
        if !output.status.success() {
            return Err(source.error(format!("does not build ({})", output.status), fix));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Runs a step whose output is shown only if it fails. In the error, `problem` follows the name
    /// of `needed_by`.
    pub fn quietly(
        self,
        command: &mut Command,
        needed_by: &NamedPath,
        problem: &str,
        fix: &str,
    ) -> Result<(), BadInput> {
        let output = self.output(command, needed_by)?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let lines: Vec<_> = said.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = lines[lines.len().saturating_sub(LINES_QUOTED)..].iter();
        Err(needed_by.error(problem, fix).listing(last.map(|line| format!("│ {line}"))))
    }

    fn output(self, command: &mut Command, needed_by: &NamedPath) -> Result<Output, BadInput> {
        command.output().map_err(|error| {
            let problem = format!("needs `{}`, which cannot be run: {error}", self.program);
            needed_by.error(problem, self.install)
        })
    }

    /// Runs the tool and returns the first line that it prints, or `None` if it fails. It runs away
    /// from any project, whose files could choose another program.
    pub fn ask(self, arguments: &[&str]) -> Option<String> {
        let elsewhere = user_dirs::cache("").ok()?;
        let output = self.command().args(arguments).current_dir(elsewhere).output().ok()?;
        let said = String::from_utf8_lossy(&output.stdout);
        output.status.success().then(|| said.lines().next().unwrap_or_default().into())
    }
}
