"""Modules that packages import, and that the sandbox cannot really have."""

import enum
import sys
from importlib.abc import Loader
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

TLS_ERRORS = (
    "CertificateError",
    "SSLCertVerificationError",
    "SSLEOFError",
    "SSLSyscallError",
    "SSLWantReadError",
    "SSLWantWriteError",
    "SSLZeroReturnError",
)


class NativePackageError(BaseException):
    """Not an `Exception`, since code that carried on without the package would be another system."""


class Unusable(type):
    """Any name in an unusable package. It can be an annotation, but not be called."""

    def __call__(cls, *_: Any, **__: Any) -> NoReturn:
        raise NativePackageError(
            f"`{cls.__name__}` needs native code, which cannot run in the sandbox; "
            "do without it, or leave the sandbox with `native: true`"
        )


class UnusableLoader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        def find(name: str) -> type:
            if name.startswith("__"):
                raise AttributeError(name)
            return Unusable(f"{module.__name__}.{name}", (), {})

        vars(module)["__getattr__"] = find


class SSLContext:
    """Takes any setting and ignores it, since the host does the TLS."""

    options = verify_flags = 0

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *_, **__: None


def install_tls() -> None:
    ssl, truststore = ModuleType("ssl"), ModuleType("truststore")
    error = type("SSLError", (OSError,), {})
    paths = SimpleNamespace(cafile=None, capath=None, openssl_cafile="", openssl_capath="")
    vars(paths).update(openssl_cafile_env="SSL_CERT_FILE", openssl_capath_env="SSL_CERT_DIR")
    vars(ssl).update(
        {name: type(name, (error,), {}) for name in TLS_ERRORS},
        **{name: type(name, (), {}) for name in ("MemoryBIO", "SSLObject", "SSLSocket")},
        SSLError=error,
        SSLContext=SSLContext,
        create_default_context=SSLContext,
        get_default_verify_paths=lambda: paths,
        Purpose=enum.Enum("Purpose", "SERVER_AUTH CLIENT_AUTH"),
        CERT_NONE=0,
        CERT_OPTIONAL=1,
        CERT_REQUIRED=2,
        PROTOCOL_TLS_CLIENT=16,
        VERIFY_X509_PARTIAL_CHAIN=0,
        VERIFY_X509_STRICT=0,
        OPENSSL_VERSION="OpenSSL 3.0.0",
        OPENSSL_VERSION_INFO=(3, 0, 0, 0, 0),
    )
    vars(truststore).update(SSLContext=SSLContext, inject_into_ssl=lambda: None)
    sys.modules.update(ssl=ssl, truststore=truststore)
