//! Write an environment as one type. This needs the feature `environment`.
//!
//! ```
//! use oloproof_sdk::environment::{Environment, Outcome, Tool};
//! use oloproof_sdk::{Call, Result};
//!
//! struct Counter(u32);
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Add {
//!     amount: u32,
//! }
//!
//! impl Environment for Counter {
//!     type InitialState = u32;
//!
//!     fn new(start: u32, _call: &Call) -> Result<Self> {
//!         Ok(Self(start))
//!     }
//!
//!     fn tools() -> Vec<Tool<Self>> {
//!         vec![Tool::new("add", "Adds to the count.", |counter: &mut Self, Add { amount }| {
//!             counter.0 += amount;
//!             Ok(Outcome::Done(counter.0.to_string()))
//!         })]
//!     }
//!
//!     fn state(&self) -> Result<serde_json::Value> {
//!         Ok(self.0.into())
//!     }
//! }
//!
//! oloproof_sdk::environment!(Counter);
//!
//! let outcome = Counter::tools()[0].run(&mut Counter(1), r#"{"amount": 2}"#);
//! assert_eq!(outcome, Ok(Outcome::Done("3".into())));
//! ```

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Call, Result, model};

/// The world of one episode. An `Err` from any of its functions is its own failure, and makes the
/// case missing.
pub trait Environment: Sized + 'static {
    /// The type of a case's `initial_state`.
    type InitialState: DeserializeOwned;

    fn new(initial_state: Self::InitialState, call: &Call) -> Result<Self>;

    fn tools() -> Vec<Tool<Self>>;

    /// What the evaluators compare, once the episode has ended.
    fn state(&self) -> Result<Value>;
}

/// How a tool call ended, with what the agent is told.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done(String),
    /// The tool refused. The agent may go on.
    Refused(String),
    EndsConversation(String),
}

type Run<E> = Box<dyn Fn(&mut E, &str) -> Result<Outcome>>;

/// A tool of the environment `E`.
pub struct Tool<E> {
    pub declaration: model::Tool,
    run: Run<E>,
}

impl<E: 'static> Tool<E> {
    /// The tool's schema is that of the struct `A`, which `run` takes as its arguments.
    pub fn new<A: DeserializeOwned + JsonSchema + 'static>(
        name: &str,
        description: &str,
        run: fn(&mut E, A) -> Result<Outcome>,
    ) -> Self {
        let parameters = schemars::schema_for!(A).to_value();
        Self {
            declaration: model::Tool {
                name: name.into(),
                description: description.into(),
                parameters,
            },
            run: Box::new(move |environment, arguments| match serde_json::from_str(arguments) {
                Ok(arguments) => run(environment, arguments),
                Err(error) => Ok(Outcome::Refused(format!("wrong arguments: {error}"))),
            }),
        }
    }

    /// Runs the tool on arguments that are JSON text.
    pub fn run(&self, environment: &mut E, arguments: &str) -> Result<Outcome> {
        (self.run)(environment, arguments)
    }
}

/// Makes a type the component's environment.
#[macro_export]
macro_rules! environment {
    ($environment:ty) => {
        const _: fn() -> Vec<$crate::environment::Tool<$environment>> = <$environment as $crate::environment::Environment>::tools;

        #[cfg(target_family = "wasm")]
        const _: () = {
            use $crate::export::environment as __export;

            type __Environment = __export::Exported<$environment>;
            __export::bindings::export!(__Environment with_types_in $crate::export::environment::bindings);
        };
    };
}
