"""Failures that the host treats specially."""


class TransientError(Exception):
    """A failure outside the system, such as a provider's timeout.

    The host calls again only if it is `retryable`, and never sooner than `retry_after` seconds.
    Otherwise the case is missing. `status` is an HTTP status, which is shown with the message.
    """

    def __init__(
        self,
        message: str,
        *,
        retryable: bool = False,
        retry_after: float | None = None,
        status: int | None = None,
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after
        self.status = status

    @property
    def summary(self) -> str:
        return str(self) if self.status is None else f"{self} (status {self.status})"


class ModelError(Exception):
    """A call to a model failed in a way that calling again would not help."""
