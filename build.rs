//! Embeds the contract, the SDKs and the examples, so that an installed binary needs no checkout.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

const EMBEDDED: [&str; 3] = ["wit", "guest-sdk", "examples"];
/// What building, running or testing leaves behind, and data that users fetch themselves.
const LEFT_OUT: [&str; 6] = ["target", "node_modules", "__pycache__", "dist", "data", "tests"];
/// `cargo package` leaves out every folder that has a Cargo.toml. This one links to their files,
/// with `.in` after that name.
const MIRROR: &str = "packaged";

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let mut files = Vec::new();
    let is_packaged = !root.join("guest-sdk/rust").exists();
    for base in [Some(root.clone()), is_packaged.then(|| root.join(MIRROR))].into_iter().flatten() {
        for folder in EMBEDDED.iter().filter(|folder| base.join(folder).exists()) {
            gather(&base.join(folder), folder, &mut files)?;
        }
    }
    files.sort();

    // Cargo is told of files and not folders, or running an example would rebuild the binary. So a
    // new file is seen only once another has changed, such as this list of the examples.
    println!("cargo::rerun-if-changed=host/toolchain/template.rs");
    let mut list = String::from("&[");
    for (name, path) in files {
        println!("cargo::rerun-if-changed={}", path.display());
        writeln!(list, "({:?}, include_bytes!({path:?})),", name.trim_end_matches(".in"))?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("embedded.rs"), list + "]")?)
}

fn gather(path: &Path, name: &str, files: &mut Vec<(String, PathBuf)>) -> std::io::Result<()> {
    if path.is_file() {
        files.push((name.into(), path.into()));
        return Ok(());
    }
    for entry in path.read_dir()? {
        let child = entry?.file_name().to_string_lossy().into_owned();
        if child == ".gitignore" || !(child.starts_with('.') || LEFT_OUT.contains(&child.as_str()))
        {
            gather(&path.join(&child), &format!("{name}/{child}"), files)?;
        }
    }
    Ok(())
}
