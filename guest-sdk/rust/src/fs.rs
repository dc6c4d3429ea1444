//! Reading the project's `system.files`, by the paths that are written there.
//!
//! Natively, paths are relative to the working folder, as with `std::fs`.

use std::io;

use crate::platform;

/// The whole of a file.
pub fn read(path: &str) -> io::Result<Vec<u8>> {
    platform::read(path).map_err(|error| naming(path, error))
}

/// The whole of a UTF-8 file.
pub fn read_to_string(path: &str) -> io::Result<String> {
    io::read_to_string(read(path)?.as_slice()).map_err(|error| naming(path, error))
}

/// The names in a folder, sorted.
pub fn list(path: &str) -> io::Result<Vec<String>> {
    let mut names = platform::list(path).map_err(|error| naming(path, error))?;
    names.sort();
    Ok(names)
}

fn naming(path: &str, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot read {path}: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_read_natively_and_errors_name_the_path() {
        assert!(read_to_string("Cargo.toml").unwrap().contains("[package]"));
        assert_eq!(list("src/platform").unwrap(), ["native.rs", "wasm"]);

        let error = read("absent.txt").unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::NotFound);
        assert!(error.to_string().starts_with("cannot read absent.txt: "));
    }
}
