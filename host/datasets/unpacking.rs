//! Limits what a compressed file unpacks to, so that a bomb is refused quickly.

use std::io::{self, Read};

/// How many times its own size a file may unpack to. Text is seldom packed even twenty to one.
const LARGEST_RATIO: u64 = 200;
/// What any file may unpack to, however small it is.
const ALWAYS_ALLOWED_MIB: u64 = 32;

/// What a compressed file may still unpack to.
pub struct Allowance {
    bytes: u64,
}

impl Allowance {
    pub fn for_file(bytes: u64) -> Self {
        Self { bytes: bytes.saturating_mul(LARGEST_RATIO).max(ALWAYS_ALLOWED_MIB << 20) }
    }

    pub fn spend(&mut self, bytes: u64) -> io::Result<()> {
        self.bytes = self.bytes.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

fn too_large() -> io::Error {
    let problem = format!(
        "it unpacks to over {ALWAYS_ALLOWED_MIB} MiB and over {LARGEST_RATIO} times its own size"
    );
    io::Error::new(io::ErrorKind::FileTooLarge, problem)
}

/// Unpacks gzip. It compares the bytes so far with those that they came from, so that it refuses a
/// large bomb as soon as a small one.
pub struct Gunzip<R> {
    decoder: flate2::read::MultiGzDecoder<io::Take<R>>,
    unpacked: u64,
}

impl<R: Read> Gunzip<R> {
    pub fn new(file: R) -> Self {
        // The limit of `Take` counts the bytes that are read.
        Self { decoder: flate2::read::MultiGzDecoder::new(file.take(u64::MAX)), unpacked: 0 }
    }
}

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer)?;
        self.unpacked += length as u64;
        Allowance::for_file(u64::MAX - self.decoder.get_ref().limit()).spend(self.unpacked)?;
        Ok(length)
    }
}
