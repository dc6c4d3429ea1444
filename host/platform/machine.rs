//! The limits that the operating system sets on this process.

use anyhow::{Result, ensure};
#[cfg(unix)]
use rustix::process::{Resource, getrlimit, setrlimit};

/// For each process limit that is set, returns how many concurrent calls it allows, and its name.
pub fn room_for_calls() -> Result<impl Iterator<Item = (u64, &'static str)>> {
    let files = most_open_files();
    ensure!(files.is_none_or(|files| files >= 32), "a run needs 32 open files; raise `ulimit -n`");
    let files = files.map(|files| (files.saturating_sub(24) / 3, "`ulimit -n`"));
    // A Python instance maps about 60 MiB, and the host's threads a few hundred.
    let bytes =
        address_space().map(|bytes| ((bytes >> 20).saturating_sub(700) / 80, "`ulimit -v`"));
    Ok(files.into_iter().chain(bytes))
}

/// Under a limit on the address space, starts this program again with allocators that reserve little.
/// Otherwise they take over 1.3 GiB of it, and they read their settings only as a process starts.
pub fn spare_address_space() {
    #[cfg(unix)]
    if let (Some(_), None, Ok(program)) =
        (address_space(), std::env::var_os("MIMALLOC_ARENA_RESERVE"), std::env::current_exe())
    {
        use std::os::unix::process::CommandExt;
        let settings = [("MIMALLOC_ARENA_RESERVE", "64MiB"), ("MALLOC_ARENA_MAX", "2")];
        // If this fails, the process goes on as it is.
        let _ = std::process::Command::new(program)
            .args(std::env::args_os().skip(1))
            .envs(settings)
            .exec();
    }
}

/// How many threads can run at once.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The limit on the address space in bytes, or `None` if there is none.
pub fn address_space() -> Option<u64> {
    #[cfg(unix)]
    return getrlimit(Resource::As).current;
    #[cfg(not(unix))]
    None
}

/// Raises the limit on open files as far as it goes, and returns it.
fn most_open_files() -> Option<u64> {
    #[cfg(unix)]
    {
        let mut limit = getrlimit(Resource::Nofile);
        // macOS reports no maximum, and refuses more than this.
        limit.current = limit.maximum.or(limit.current.map(|now| now.max(10_240)));
        // If this fails, the old limit still applies.
        let _ = setrlimit(Resource::Nofile, limit);
        getrlimit(Resource::Nofile).current
    }
    #[cfg(not(unix))]
    None
}
