//! Processes that run a user's own code. None of them, or of their children, outlives the run.

use std::io::{self, BufRead, Write};
use std::process::{ChildStdin, Stdio};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process};
use tokio::process::{Child, Command};

/// The hidden command that runs [`watch`].
pub const WATCHDOG_COMMAND: &str = "watch-processes";
/// How long a process's exit handlers may take once the run is over.
pub const GRACE: Duration = Duration::from_secs(5);

/// A process with pipes, in a group of its own. Dropping it kills the group.
pub struct Process {
    pub child: Child,
    /// The id of its group, until that has been killed.
    group: Option<u32>,
}

impl Process {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        // Only the host should get Ctrl-C. Ending the process would look like the app's failure.
        #[cfg(unix)]
        command.process_group(0);
        let child = command.spawn()?;
        child.id().inspect(|id| tell_watchdog('+', *id));
        Ok(Self { group: child.id(), child })
    }

    pub fn kill(&mut self) {
        if let Some(group) = self.group.take() {
            kill_group(group);
            tell_watchdog('-', group);
        }
        // It fails only if the process has ended.
        let _ = self.child.start_kill();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Tells the watchdog that a group has started or ended. The first call starts the watchdog.
fn tell_watchdog(change: char, group: u32) {
    #[cfg(unix)]
    fn start() -> Option<ChildStdin> {
        let mut command = std::process::Command::new(std::env::current_exe().ok()?);
        command
            .arg(WATCHDOG_COMMAND)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        std::os::unix::process::CommandExt::process_group(&mut command, 0).spawn().ok()?.stdin
    }
    #[cfg(not(unix))]
    fn start() -> Option<ChildStdin> {
        None
    }
    static WATCHDOG: LazyLock<Option<Mutex<ChildStdin>>> =
        LazyLock::new(|| start().map(Mutex::new));
    if let Some(Ok(mut watchdog)) = WATCHDOG.as_ref().map(Mutex::lock) {
        // Without a watchdog, only a host that is killed leaves processes behind.
        let _ = watchdog.write_all(format!("{change}{group}\n").as_bytes());
    }
}

/// Runs in the watchdog: follows which groups there are, and kills those that the host leaves.
pub fn watch() {
    let mut groups: Vec<u32> = Vec::new();
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        let Some(Ok(group)) = line.get(1..).map(str::parse) else { continue };
        match line.starts_with('+') {
            true => groups.push(group),
            false => groups.retain(|known| *known != group),
        }
    }
    let deadline = Instant::now() + GRACE;
    while groups.iter().any(|group| is_running(*group)) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
    groups.into_iter().for_each(kill_group);
}

#[cfg(unix)]
fn is_running(id: u32) -> bool {
    Pid::from_raw(id as i32).is_some_and(|id| test_kill_process(id).is_ok())
}

#[cfg(unix)]
fn kill_group(id: u32) {
    // It fails only if there is nothing left to kill.
    let _ = Pid::from_raw(id as i32).map(|id| kill_process_group(id, Signal::KILL));
}

#[cfg(not(unix))]
fn is_running(_: u32) -> bool {
    false
}

#[cfg(not(unix))]
fn kill_group(_: u32) {}
