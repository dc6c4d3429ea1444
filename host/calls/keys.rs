//! The cache keys of calls. Every field is part of its key, and the tests pin the digests: a change
//! here makes every user pay for their calls again.

use crate::evidence::{Digest, Hasher};

/// What identifies one execution: a call to a system or a judge.
pub struct ExecutionKey<'a> {
    /// The digest of the system or the judge.
    pub callee: Digest,
    pub replicate: u32,
    /// The exact text that is sent, since even the order of keys can change a reply.
    pub input: &'a str,
}

impl ExecutionKey<'_> {
    pub fn digest(&self) -> Digest {
        let mut key = Hasher::new("execution/v1");
        key.add(self.callee.0);
        key.add(self.replicate.to_le_bytes());
        key.add(self.input);
        key.finish()
    }
}

/// What identifies one call to a model. The code that makes the call is no part of it, so an edit
/// pays only for the requests that it changes.
pub struct ModelCallKey<'a> {
    /// The digest of the address, the headers and the parameters, without the values of credentials.
    pub endpoint: Digest,
    /// The digest of the request's body.
    pub request: Digest,
    /// The input of the execution that makes the call, so that different inputs never share a
    /// sampled reply.
    pub input: &'a str,
    pub replicate: u32,
    /// How many equal requests came before it in this attempt at the case.
    pub occurrence: u32,
}

impl ModelCallKey<'_> {
    pub fn digest(&self) -> Digest {
        let mut key = Hasher::new("model-call/v1");
        key.add(self.endpoint.0);
        key.add(self.request.0);
        key.add_field(self.input);
        key.add(self.replicate.to_le_bytes());
        key.add(self.occurrence.to_le_bytes());
        key.finish()
    }
}
