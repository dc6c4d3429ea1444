//! Counts the right answers with no sandbox. Run it from the folder that holds `data/`.

use oloproof_sdk::{Call, Result};

fn main() -> Result<()> {
    let cases = banking77::read_examples("data/test.csv")?;
    let mut right = 0;
    for case in &cases {
        let intent = banking77::answer(case.text.clone(), &Call::default())?;
        right += usize::from(intent.label == case.category);
    }
    println!("{right} / {}", cases.len());
    Ok(())
}
