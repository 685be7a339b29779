"""The hub's TLS. A self-signed certificate is kept in the database, for all processes to share."""

import datetime
import hashlib
import os
import ssl
import tempfile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from peerpost.core.errors import EnvironmentFault

# Members check the pin and not the dates, so an expiry would only trouble a proxy.
_LIFE = datetime.timedelta(days=100 * 365)


def self_signed(host: str = "peerpost-hub") -> str:
    """A new certificate and its key, as PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
    start = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + _LIFE)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return (certificate.public_bytes(pem) + private).decode()


def pin_of(pem: str) -> str:
    certificate = x509.load_pem_x509_certificate(pem.encode())
    return hashlib.sha256(certificate.public_bytes(serialization.Encoding.DER)).hexdigest()


def context_from_pem(pem: str) -> ssl.SSLContext:
    with tempfile.TemporaryDirectory() as private_folder:  # OpenSSL reads only files
        path = os.path.join(private_folder, "hub.pem")
        with open(path, "w", encoding="ascii") as file:
            file.write(pem)
        return context_from_files(path, None)


def context_from_files(certificate: str, key: str | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise EnvironmentFault(
            "bad-certificate",
            f"{certificate} cannot be served ({error.strerror}). Give a PEM chain with --tls-cert, "
            "and its unencrypted key with --tls-key.",
        ) from None
    return context
