"""TLS to a hub. A pin is checked right after the handshake, before a byte of any request."""

import hashlib
import ssl
from typing import Any


class _Pinned(ssl.SSLContext):
    pin: str

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        connection = super().wrap_socket(*arguments, **options)
        certificate = connection.getpeercert(binary_form=True) or b""
        if hashlib.sha256(certificate).hexdigest() != self.pin:
            connection.close()
            raise ssl.SSLCertVerificationError(1, "it is not the certificate that was pinned")
        return connection

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        # This way in would skip the check above.
        raise ssl.SSLError(1, "a pinned hub cannot be reached through a proxy that speaks TLS")


def context(pin: str | None) -> ssl.SSLContext:
    if pin is None:
        return ssl.create_default_context()
    pinned = _Pinned(ssl.PROTOCOL_TLS_CLIENT)
    pinned.check_hostname, pinned.verify_mode, pinned.pin = False, ssl.CERT_NONE, pin
    return pinned


def rejection(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    """The rejected certificate behind a failure to connect, if that was its cause."""
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error
