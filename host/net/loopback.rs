//! Sends requests to a local server that the host started itself.

use std::sync::OnceLock;

use serde_json::Value;
use url::Url;

use super::client;
use super::route::read_body;
use crate::evidence::TransportError;
use crate::project::Limits;

/// The room in a reply for the log and the list of files, beyond the output limit.
const OVERHEAD_BYTES: usize = 1 << 20;

pub struct Loopback;

impl Loopback {
    /// Posts `body` to the local server at `port`, and returns the response's body. `token` keeps
    /// the machine's other users, and web pages, from calling the server.
    pub async fn post(
        port: u16,
        token: &str,
        body: &Value,
        limits: &Limits,
    ) -> Result<Vec<u8>, TransportError> {
        static CLIENT: OnceLock<Result<reqwest::Client, String>> = OnceLock::new();
        let url = Url::parse(&format!("http://127.0.0.1:{port}/")).expect("any port makes a URL");
        let client = CLIENT
            .get_or_init(|| client::for_origin(&url, true).map_err(|error| format!("{error:#}")));
        let request = client
            .clone()
            .map_err(TransportError::Unsendable)?
            .post(url)
            .bearer_auth(token)
            .body(body.to_string());
        let most_bytes = ((limits.output_mb as usize) << 20) + OVERHEAD_BYTES;
        let exchange =
            async { read_body(request.send().await?.error_for_status()?, most_bytes).await };
        tokio::time::timeout(limits.timeout, exchange)
            .await
            .unwrap_or(Err(TransportError::Timeout(limits.timeout)))
    }
}
