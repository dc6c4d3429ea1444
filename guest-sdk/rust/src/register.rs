//! The macros that make a function the component's export. Outside WebAssembly they only check
//! its form.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Applicability, Call, Case, Judgment, Result, Scenario};

/// Makes a function the component's system, under the crate's name and version.
///
/// The function has the form `fn(Input, &Call) -> Result<Output>`, where `Input` is
/// `Deserialize` and `Output` is `Serialize`. NaN or infinity in the answer is an error.
#[macro_export]
macro_rules! system {
    ($answer:path) => {
        const _: () = $crate::register::check_system($answer);

        #[cfg(target_family = "wasm")]
        const _: () = {
            use $crate::export::system as __export;

            struct __System;

            impl __export::Guest for __System {
                fn describe() -> ::core::option::Option<__export::Identity> {
                    __export::identity(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
                }

                fn answer(request: __export::Request) -> $crate::export::Reply<String> {
                    __export::answer(request, $answer)
                }
            }

    __export::bindings::export!(__System with_types_in $crate::export::system::bindings);
        };
    };
}

/// Makes a function the component's judge. A second function may say which cases it applies to.
///
/// ```
/// use oloproof_sdk::{Applicability, Call, Case, Judgment, Result, Scenario};
/// use serde_json::Value;
///
/// fn applies(scenario: Scenario, _call: &Call) -> Result<Applicability> {
///     Ok(match scenario.expected {
///         Some(_) => Applicability::Applicable,
///         None => Applicability::Excluded("no_limit".into()),
///     })
/// }
///
/// fn is_brief(case: Case<Value, usize, String>, _call: &Call) -> Result<Judgment> {
///     let words = case.output.split_whitespace().count();
///     Ok(Judgment::passed(Some(words) <= case.scenario.expected).because(format!("{words} words")))
/// }
///
/// oloproof_sdk::judge!(is_brief, applies);
///
/// let scenario = Scenario { expected: Some(2), ..Scenario::default() };
/// let case = Case { scenario, output: "far too long".into(), artifacts: Vec::new() };
/// assert_eq!(is_brief(case, &Call::default()), Ok(Judgment::passed(false).because("3 words")));
/// ```
#[macro_export]
macro_rules! judge {
    ($evaluate:path) => {
        $crate::judge!($evaluate, $crate::register::always_applies);
    };
    ($evaluate:path, $applies:path) => {
        const _: () = $crate::register::check_judge($evaluate);
        const _: () = $crate::register::check_applies($applies);

        #[cfg(target_family = "wasm")]
        const _: () = {
            use $crate::export::judge as __export;

            struct __Judge;

            impl __export::Guest for __Judge {
                fn applies(
                    scenario: __export::contract::Scenario,
                ) -> $crate::export::Reply<__export::contract::Applicability> {
                    __export::applies(scenario, $applies)
                }

                fn evaluate(
                    submission: __export::contract::Submission,
                ) -> $crate::export::Reply<__export::contract::Judgment> {
                    __export::evaluate(submission, $evaluate)
                }
            }

    __export::bindings::export!(__Judge with_types_in $crate::export::judge::bindings);
        };
    };
}

pub type Answer<I, O> = fn(I, &Call) -> Result<O>;
pub type Evaluate<I, E, O> = fn(Case<I, E, O>, &Call) -> Result<Judgment>;
pub type Applies<I, E> = fn(Scenario<I, E>, &Call) -> Result<Applicability>;

pub const fn check_system<I: DeserializeOwned, O: Serialize>(_: Answer<I, O>) {}

pub const fn check_judge<I: DeserializeOwned, E: DeserializeOwned, O: DeserializeOwned>(
    _: Evaluate<I, E, O>,
) {
}

pub const fn check_applies<I: DeserializeOwned, E: DeserializeOwned>(_: Applies<I, E>) {}

pub fn always_applies(_: Scenario, _: &Call) -> Result<Applicability> {
    Ok(Applicability::Applicable)
}
