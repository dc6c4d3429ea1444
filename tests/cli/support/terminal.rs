use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{BINARY, Project};

/// Only ends a test that would otherwise hang.
const GIVE_UP: Duration = Duration::from_secs(120);

/// The binary in a pseudo-terminal, with a model of the screen.
pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    screen: vt100::Parser,
    _master: Box<dyn MasterPty + Send>,
}

impl Terminal {
    /// `arguments` are read by a shell, so they may redirect.
    pub fn open(project: &Project, arguments: &str, columns: u16) -> Self {
        let size = PtySize { rows: 50, cols: columns, ..PtySize::default() };
        let pty = native_pty_system().openpty(size).unwrap();
        let mut command = CommandBuilder::new("/bin/sh");
        command.args(["-c", &format!("exec \"$0\" {arguments}"), BINARY]);
        command.cwd(project.path(""));
        command.env_clear();
        command.env("TERM", "xterm");
        for (name, value) in project.environment() {
            command.env(name, value);
        }
        let child = pty.slave.spawn_command(command).unwrap();
        let mut reader = pty.master.try_clone_reader().unwrap();
        let (sender, output) = mpsc::channel();
        thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        Self {
            child,
            keyboard: pty.master.take_writer().unwrap(),
            output,
            screen: vt100::Parser::new(
                size.rows.try_into().unwrap(),
                size.cols.try_into().unwrap(),
                0,
            ),
            _master: pty.master,
        }
    }

    fn text(&self) -> String {
        let rows = self.screen.screen().rows(0, u16::MAX);
        rows.map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    /// Returns the screen once it shows all these texts.
    #[track_caller]
    pub fn wait_for(&mut self, texts: &[&str]) -> String {
        while !texts.iter().all(|text| self.text().contains(text)) {
            match self.output.recv_timeout(GIVE_UP) {
                Ok(bytes) => self.screen.process(&bytes),
                Err(_) => panic!("never saw {texts:?}:\n{}", self.text()),
            }
        }
        self.text()
    }

    pub fn type_keys(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for the exit code, and returns the last screen.
    #[track_caller]
    pub fn exits(mut self, code: u32) -> String {
        while let Ok(bytes) = self.output.recv_timeout(GIVE_UP) {
            self.screen.process(&bytes);
        }
        assert_eq!(self.child.wait().unwrap().exit_code(), code, "{}", self.text());
        self.text()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
        }
    }
}
