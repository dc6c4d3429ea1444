//! Reading text files, with a size limit, in the encodings that editors save them in.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::evidence::BadInput;

/// Strips a byte-order mark, and decodes UTF-16 that has one. Other bytes pass as they are.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub fn not_utf8(place: impl ToString) -> BadInput {
    BadInput::new(place, "this line is not UTF-8 text", "save the file as UTF-8")
}

/// Reads and decodes a text file of at most `most_mib` mebibytes. `name` is what errors call the
/// file, and `fix` is the advice if it cannot be read.
pub fn read_text(path: &Path, name: &str, most_mib: u64, fix: &str) -> Result<String, BadInput> {
    let mut bytes = Vec::new();
    (read_limited(path, most_mib).and_then(|raw| decoded(raw.as_slice()).read_to_end(&mut bytes)))
        .map_err(|error| {
            BadInput::new(name, format!("cannot read the file: {error}"), fix_for(&error, fix))
        })?;
    utf8_text(bytes, name)
}

/// The advice for a file that cannot be read, which is `usual` unless the error calls for another.
pub fn fix_for<'a>(error: &io::Error, usual: &'a str) -> &'a str {
    match error.kind() {
        io::ErrorKind::FileTooLarge => "make it smaller",
        io::ErrorKind::InvalidData => "save it as UTF-8 text",
        _ => usual,
    }
}

/// Takes the bytes of the file `name` as text. An error names the line that is not UTF-8.
pub fn utf8_text(bytes: Vec<u8>, name: &str) -> Result<String, BadInput> {
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        not_utf8(format!("{name}:{}", valid.split(|&byte| byte == b'\n').count()))
    })
}

/// Reads the whole of a regular file of at most `most_mib` mebibytes.
pub fn read_limited(path: &Path, most_mib: u64) -> io::Result<Vec<u8>> {
    let file = open_regular(path)?;
    let metadata = file.metadata()?;
    if metadata.len() > most_mib << 20 {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is over the limit of {most_mib} MiB"),
        ));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(most_mib << 20).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Opens a file, after checking its type: opening a named pipe would wait for ever.
pub(super) fn open_regular(path: &Path) -> io::Result<File> {
    match fs::metadata(path)?.is_file() {
        true => File::open(path),
        false => Err(io::Error::other("it is not a regular file")),
    }
}
