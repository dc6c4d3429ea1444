use std::fmt;
use std::time::Duration;

/// What a system or a judge returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a case has no answer. `?` turns any standard error into [`Error::Failed`].
#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// A failure outside the system, which may pass.
    Transient(TransientError),
    /// Calling again would not help.
    Failed(String),
}

impl Error {
    /// A failure that calling again would not help.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed(message.into())
    }
}

/// A failure outside the system, such as a provider's timeout. It is tried again only if it is
/// marked [`retryable`](Self::retryable()).
///
/// ```
/// # use oloproof_sdk::{Error, TransientError};
/// # use std::time::Duration;
/// let busy = TransientError::new("provider is busy");
/// assert!(!busy.retryable);
/// let error: Error = busy.retryable().retry_after(Duration::from_secs(2)).into();
/// assert_eq!(error.to_string(), "provider is busy");
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct TransientError {
    pub message: String,
    pub retryable: bool,
    pub retry_after: Option<Duration>,
}

impl TransientError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), retryable: false, retry_after: None }
    }

    /// Asks the host to call again.
    pub fn retryable(mut self) -> Self {
        self.retryable = true;
        self
    }

    /// Asks the host not to call again sooner than this.
    pub fn retry_after(mut self, wait: Duration) -> Self {
        self.retry_after = Some(wait);
        self
    }
}

impl From<TransientError> for Error {
    fn from(error: TransientError) -> Self {
        Self::Transient(error)
    }
}

// `Error` does not implement `std::error::Error` itself: that would conflict with this.
impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| (*cause).source()) {
            message += &format!(": {cause}");
        }
        Self::Failed(message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Transient(TransientError { message, .. }) | Self::Failed(message) => {
                formatter.write_str(message)
            }
        }
    }
}
