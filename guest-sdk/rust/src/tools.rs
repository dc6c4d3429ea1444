//! Calling the tools of the case's environment. The host records every call.

use crate::model::Tool;
use crate::platform;

/// What a tool gave.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolOutput {
    pub content: String,
    pub is_error: bool,
}

/// The environment's tools, as a [`Request`](crate::model::Request) takes them.
pub fn tools() -> Vec<Tool> {
    platform::list_tools()
}

/// Runs a tool. `arguments` is a JSON object, or its text as a model writes it. A wrong name or wrong
/// arguments give an output with `is_error`.
pub fn call_tool(name: &str, arguments: impl ToString) -> ToolOutput {
    platform::call_tool(name, &arguments.to_string())
}
