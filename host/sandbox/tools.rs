//! An agent's calls to its environment's tools.

use super::bindings::oloproof::eval::{models, tools as contract};
use super::state::State;
use crate::evidence::{Tool, ToolOutput};

impl contract::Host for State {
    fn list_tools(&mut self) -> wasmtime::Result<Vec<models::Tool>> {
        let tool = |Tool { name, description, parameters }| models::Tool {
            name,
            description,
            parameters: parameters.to_string(),
        };
        Ok(self.hooks.0.egress.list_tools().into_iter().map(tool).collect())
    }

    async fn call_tool(
        &mut self,
        name: String,
        arguments: String,
    ) -> wasmtime::Result<contract::ToolOutput> {
        let egress = self.hooks.0.egress.clone();
        let output = egress.call_tool(&name, &arguments).await.map_err(wasmtime::Error::new)?;
        let Some(ToolOutput { content, is_error, .. }) = output else {
            wasmtime::bail!("the episode is over")
        };
        // Gives the timeout its turn before the guest goes on.
        tokio::task::yield_now().await;
        Ok(contract::ToolOutput { content, is_error })
    }
}
