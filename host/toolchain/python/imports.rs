//! Finds a project's imports from the text of its modules. It is rougher than compiling them, but
//! needs no runtime, so packages that cannot work are named before anything is set up.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::bundle::{BUILT_IN, absolute, from_root};
use super::packages::Imports;
use crate::evidence::BadInput;
use crate::files::read_limited;
use crate::project::SearchPath;

/// Matches an import statement: its indentation, the module after any `from`, and its names.
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^([ \t]*)(?:from +([\w.]+) +)?import +(\([^)]*\)|[^#;\n]+)")
        .expect("it is valid")
});
static LONG_STRING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s)""".*?"""|'{3}.*?'{3}"#).expect("it is valid"));

/// Follows the imports from the callable's module. One that is not indented, in a module that is
/// itself imported so, is required.
pub fn written_imports(path: &SearchPath) -> Result<Imports, BadInput> {
    let (mut imports, mut seen) = (Imports::default(), BTreeSet::new());
    let mut waiting = vec![(path.entry_module().to_owned(), true)];
    while let Some((name, is_required)) = waiting.pop() {
        let files = path.modules_on_the_way_to(&name)?;
        if files.is_empty() && !BUILT_IN.iter().any(|ours| name.split('.').next() == Some(ours)) {
            imports.required.extend(is_required.then(|| name.clone()));
            imports.all.insert(name);
        }
        for file in
            files.into_iter().filter(|file| seen.insert((file.guest_path.clone(), is_required)))
        {
            let source =
                read_limited(&file.host_path, 16).map_err(|error| file.unreadable(&error))?;
            imports.own_files.insert(file.host_path.clone());
            for found in STATEMENT
                .captures_iter(&LONG_STRING.replace_all(&String::from_utf8_lossy(&source), ""))
            {
                let prefix = found.get(2).map_or("", |module| module.as_str());
                let dot = if prefix.is_empty() || prefix.ends_with('.') { "" } else { "." };
                let names = found[3]
                    .trim_matches(['(', ')'])
                    .split(',')
                    .filter_map(|it| it.split_whitespace().next());
                let names = names.filter_map(|name| {
                    absolute(&format!("{prefix}{dot}{name}"), from_root(path, &file.guest_path))
                });
                waiting.extend(names.map(|name| (name, is_required && found[1].is_empty())));
            }
        }
    }
    Ok(imports)
}
