"""Text that is about to cross the contract."""


def sendable(text: str) -> str:
    """Without lone surrogates, which Python allows and the contract does not."""
    if not isinstance(text, str):
        raise TypeError(f"text is needed here, not a {type(text).__name__}")
    return text.encode(errors="backslashreplace").decode()
