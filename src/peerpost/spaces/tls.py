"""TLS to a hub. A pin is checked right after the handshake, before a byte of any request."""

import hashlib
import os
import ssl
from collections.abc import Sequence
from typing import Any


class _PinnedInTunnel(ssl.SSLObject):
    """The connection, where it runs inside the TLS of a proxy."""

    def do_handshake(self) -> None:
        super().do_handshake()
        _check_pin(self)


class _Pinned(ssl.SSLContext):
    pin: str
    sslobject_class = _PinnedInTunnel

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        connection = super().wrap_socket(*arguments, **options)
        try:
            _check_pin(connection)
        except ssl.SSLError:
            connection.close()
            raise
        return connection


def _check_pin(connection: ssl.SSLSocket | ssl.SSLObject) -> None:
    certificate = connection.getpeercert(binary_form=True) or b""
    if hashlib.sha256(certificate).hexdigest() != getattr(connection.context, "pin", None):
        raise ssl.SSLCertVerificationError(1, "it is not the certificate that was pinned")


def context(pin: str | None, authorities: Sequence[str] = ()) -> ssl.SSLContext:
    if pin is None:
        ordinary = ssl.create_default_context()
        for path in filter(os.path.exists, authorities):
            ordinary.load_verify_locations(*((None, path) if os.path.isdir(path) else (path,)))
        return ordinary
    pinned = _Pinned(ssl.PROTOCOL_TLS_CLIENT)
    pinned.check_hostname, pinned.verify_mode, pinned.pin = False, ssl.CERT_NONE, pin
    return pinned


def rejection(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    """The rejected certificate behind a failure to connect, if that was its cause."""
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error
