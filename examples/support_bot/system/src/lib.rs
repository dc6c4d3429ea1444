//! Routes a support ticket to a team, by keyword.

use oloproof_sdk::{Call, Result};
use serde::{Deserialize, Serialize};

const KEYWORDS: [(&str, &[&str]); 3] = [
    ("billing", &["invoice", "charged", "refund"]),
    ("delivery", &["parcel", "courier", "tracking"]),
    ("account", &["password", "sign in", "username"]),
];

#[derive(Deserialize)]
struct Ticket {
    text: String,
}

#[derive(Serialize)]
struct Routing {
    label: &'static str,
}

fn answer(ticket: Ticket, _call: &Call) -> Result<Routing> {
    let text = ticket.text.to_lowercase();
    let label = KEYWORDS
        .iter()
        .find(|(_, words)| words.iter().any(|word| text.contains(word)))
        .map_or("general", |(label, _)| label);
    Ok(Routing { label })
}

oloproof_sdk::system!(answer);

#[cfg(test)]
mod tests {
    use super::*;

    fn label(text: &str) -> &'static str {
        let ticket = Ticket { text: text.into() };
        answer(ticket, &Call::default()).unwrap().label
    }

    #[test]
    fn a_keyword_picks_the_team() {
        assert_eq!(label("Where is my PARCEL?"), "delivery");
    }

    #[test]
    fn anything_else_is_general() {
        assert_eq!(label("Do you open on Sundays?"), "general");
    }
}
