use std::cell::RefCell;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::{Message, Reply, Request};
use crate::{Error, Result, finite, platform};

/// One call to the system or judge: its settings, and the place to record usage and artifacts.
///
/// A unit test makes its own, and reads back what was recorded:
///
/// ```
/// # use oloproof_sdk::{Call, Usage};
/// # use serde_json::{Value, json};
/// let call = Call::default().with_config(json!({"top_k": 3}));
/// assert_eq!(call.config::<Value>().unwrap()["top_k"], 3);
///
/// call.record_usage(Usage { input_tokens: Some(12), ..Usage::default() });
/// call.record_artifact("citations/v1", &json!({"ids": ["faq-7"]})).unwrap();
/// assert_eq!(call.usage()[0].input_tokens, Some(12));
/// assert_eq!(call.artifacts()[0].payload["ids"][0], "faq-7");
/// ```
#[derive(Debug)]
pub struct Call {
    /// 1 for the first try, 2 for the first retry, and so on.
    pub attempt: u32,
    /// Which of the case's independent repeats this is, from 0.
    pub replicate: u32,
    pub(crate) config: String,
    stand_in: Option<StandIn>,
    usage: RefCell<Vec<Usage>>,
    artifacts: RefCell<Vec<Artifact>>,
}

/// Answers for the model of this name.
pub type StandIn = fn(&str, Request) -> Result<Reply>;

/// What a piece of work cost. Leave out what is not known: absent is not zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    /// The provider's name for the model that did the work.
    pub model: Option<String>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

/// Evidence beside the answer, such as retrieved documents.
#[derive(Clone, Debug, PartialEq)]
pub struct Artifact {
    pub kind: String,
    pub payload: Value,
}

impl Default for Call {
    fn default() -> Self {
        Self {
            attempt: 1,
            replicate: 0,
            config: "{}".into(),
            stand_in: None,
            usage: RefCell::default(),
            artifacts: RefCell::default(),
        }
    }
}

impl Call {
    /// Sets its `config`, for a unit test.
    pub fn with_config(mut self, config: Value) -> Self {
        self.config = config.to_string();
        self
    }

    /// Sets the attempt number, for a unit test.
    pub fn with_attempt(mut self, attempt: u32) -> Self {
        self.attempt = attempt;
        self
    }

    /// The `config` that the project gives it.
    pub fn config<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.config)
            .map_err(|error| Error::failed(format!("cannot read its `config`: {error}")))
    }

    /// Sets what answers for every model, for a unit test.
    ///
    /// ```
    /// # use oloproof_sdk::{Call, model::Reply};
    /// let call = Call::default().with_model(|name, _| Ok(Reply { text: name.into(), ..Reply::default() }));
    /// assert_eq!(call.ask("writer", "Who are you?").unwrap(), "writer");
    /// ```
    pub fn with_model(mut self, stand_in: StandIn) -> Self {
        self.stand_in = Some(stand_in);
        self
    }

    /// The text that a granted model gives for one prompt.
    pub fn ask(&self, model: &str, prompt: impl Into<String>) -> Result<String> {
        let request =
            Request { messages: vec![Message::User(prompt.into())], ..Request::default() };
        Ok(self.complete(model, request)?.text)
    }

    /// A granted model's next turn. The host records its usage, and a failure that may pass is a
    /// retryable error.
    pub fn complete(&self, model: &str, request: Request) -> Result<Reply> {
        self.stand_in.unwrap_or(platform::complete)(model, request)
    }

    /// Adds to the case's usage.
    pub fn record_usage(&self, usage: Usage) {
        platform::record_usage(&usage);
        push(&self.usage, usage);
    }

    /// Keeps an artifact with the answer.
    pub fn record_artifact(&self, kind: &str, payload: &impl Serialize) -> Result<()> {
        finite::check(payload)?;
        let artifact = Artifact { kind: kind.into(), payload: serde_json::to_value(payload)? };
        platform::record_artifact(&artifact);
        push(&self.artifacts, artifact);
        Ok(())
    }

    /// The usage recorded in this call so far.
    pub fn usage(&self) -> Vec<Usage> {
        copy(&self.usage)
    }

    /// The artifacts recorded in this call so far.
    pub fn artifacts(&self) -> Vec<Artifact> {
        copy(&self.artifacts)
    }
}

// No borrow outlasts these two, so neither can fail. They avoid the forms that could panic, which
// would put this file's line numbers into every component, and so into its cache key.
fn push<T>(records: &RefCell<Vec<T>>, record: T) {
    if let Ok(mut records) = records.try_borrow_mut() {
        records.push(record);
    }
}

fn copy<T: Clone>(records: &RefCell<Vec<T>>) -> Vec<T> {
    records.try_borrow().map(|records| records.clone()).unwrap_or_default()
}
