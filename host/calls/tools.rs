//! How a system reaches the tools of its case's environment.

use async_trait::async_trait;

use super::CallContext;
use crate::evidence::{Halt, Tool, ToolOutput};

/// The tools of one episode.
#[async_trait]
pub trait Tools: Send + Sync {
    fn list(&self) -> Vec<Tool>;

    /// Runs a tool. Returns `None` if the episode is over, and the system must stop.
    async fn call(&self, name: &str, arguments: &str) -> Result<Option<ToolOutput>, Halt>;
}

impl CallContext {
    pub fn list_tools(&self) -> Vec<Tool> {
        self.tools.as_ref().map(|tools| tools.list()).unwrap_or_default()
    }

    /// See [`Tools::call`]. The environment's time is not the system's, and the system's timeout
    /// waits for it, so that a slow environment is blamed itself.
    pub async fn call_tool(&self, name: &str, arguments: &str) -> Result<Option<ToolOutput>, Halt> {
        let Some(tools) = &self.tools else {
            return Ok(Some(ToolOutput::error("the project has no `environment`")));
        };
        let _guards = (self.clock().pause(), self.clock().model_call());
        if self.has_returned() { Ok(None) } else { tools.call(name, arguments).await }
    }
}
