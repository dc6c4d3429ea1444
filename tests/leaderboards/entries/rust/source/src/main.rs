//! Gives the label of the first word of words.txt that the text has.

use std::{fs, io};

fn main() -> io::Result<()> {
    let text = io::read_to_string(io::stdin())?.to_lowercase().replace("\\n", " ");
    let found: Vec<_> = text.split(|letter: char| !letter.is_ascii_lowercase()).collect();
    let words = fs::read_to_string("words.txt")?;
    let row =
        words.lines().filter_map(|row| row.split_once(' ')).find(|row| found.contains(&row.0));
    println!("{}", row.map_or("unknown", |row| row.1));
    Ok(())
}
