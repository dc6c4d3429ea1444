//! An environment that keeps a count, and an agent that does as each message says.

use oloproof_sdk::environment::{Environment, Outcome, Tool};
use oloproof_sdk::{Call, Error, Result, TransientError, call_tool, tools};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

struct Counter(i64);

#[derive(Deserialize, JsonSchema)]
struct Add {
    amount: i64,
}

#[derive(Deserialize, JsonSchema)]
struct Misbehave {
    how: String,
}

impl Environment for Counter {
    type InitialState = Option<i64>;

    fn new(start: Option<i64>, _call: &Call) -> Result<Self> {
        Ok(Self(start.unwrap_or_default()))
    }

    fn tools() -> Vec<Tool<Self>> {
        vec![
            Tool::new("add", "Adds to the count.", |counter: &mut Self, Add { amount }| {
                if amount < 0 {
                    return Ok(Outcome::Refused("it only goes up".into()));
                }
                counter.0 += amount;
                Ok(Outcome::Done(counter.0.to_string()))
            }),
            Tool::new("misbehave", "", |_, Misbehave { how }| match how.as_str() {
                "end" => Ok(Outcome::EndsConversation("bye".into())),
                "flood" => Ok(Outcome::Done("x".repeat(3 << 20))),
                "loop" => loop {
                    std::hint::spin_loop();
                },
                _ => Err(Error::failed("broken")),
            }),
        ]
    }

    fn state(&self) -> Result<Value> {
        Ok(json!({"count": self.0}))
    }
}

/// The last message lists orders, with `;` between them. The reply lists what each gave.
fn answer(turn: Value, call: &Call) -> Result<String> {
    let last = turn["messages"].as_array().and_then(|messages| messages.last());
    let orders = last.map_or(&turn, |message| &message["content"]).as_str().unwrap_or_default();
    let obey = |order: &str| {
        Ok(match order.trim().split_once(' ').unwrap_or((order.trim(), "")) {
            ("say", text) => text.into(),
            ("echo", _) => turn.to_string(),
            ("tools", _) => {
                json!(Vec::from_iter(tools().into_iter().map(|tool| tool.parameters))).to_string()
            }
            ("record", artifact) => {
                let (kind, payload) = artifact.split_once(' ').unwrap_or_default();
                call.record_artifact(kind, &serde_json::from_str::<Value>(payload)?)?;
                "recorded".into()
            }
            ("stumble", _) if call.attempt == 1 => {
                return Err(TransientError::new("busy").retryable().into());
            }
            ("stumble", _) => "steady".into(),
            ("forever", _) => loop {
                call_tool("add", json!({"amount": 0}));
            },
            (name, arguments) => call_tool(name, arguments).content,
        })
    };
    Ok(orders.split(';').map(obey).collect::<Result<Vec<String>>>()?.join("; "))
}

oloproof_sdk::environment!(Counter);
oloproof_sdk::system!(answer);
