"""The authority that a guarded program trusts for one run, and the ones that it would have trusted."""

import ipaddress
import os
import re
import secrets
import ssl
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import certifi
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

# Each names a file of authorities to some client.
BUNDLE_SETTINGS = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "HTTPLIB2_CA_CERTS",
    "CARGO_HTTP_CAINFO",
    "DENO_CERT",
)
_PEM = serialization.Encoding.PEM
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_LONGEST_RUN = timedelta(days=365)


def trusted_by(environment: Mapping[str, str]) -> bytes:
    """The authorities that these settings name. SSL_CERT_FILE replaces the usual ones, as in OpenSSL."""
    files = [environment.get(name) for name in BUNDLE_SETTINGS]
    if not environment.get("SSL_CERT_FILE"):
        files += [ssl.get_default_verify_paths().cafile, certifi.where()]
    found: list[bytes] = []
    for file in dict.fromkeys(filter(None, files)):
        with suppress(OSError):
            found += _CERTIFICATE.findall(Path(file).read_bytes())
    return b"".join(certificate + b"\n" for certificate in dict.fromkeys(found))


class Authority:
    """Its key is only ever in this process's memory, so it ends with the run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(f"datamgr guard {secrets.token_hex(4)}")
        self._contexts, self._lock = cache(self._context), threading.Lock()
        only_signs = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        self.certificate = self._sign(self._name, self._key, x509.BasicConstraints(True, 0), only_signs)

    def trust_settings(self, usual: bytes) -> dict[str, str]:
        """Variables by which clients trust this authority and the usual ones, for the hosts left to them."""
        bundle, java, wget = map(self._folder.joinpath, ("authorities.pem", "authorities.p12", "wgetrc"))
        bundle.write_bytes(every := self.certificate + usual)
        with warnings.catch_warnings(action="ignore"):  # of old authorities' serial numbers
            java.write_bytes(pkcs12.serialize_java_truststore(list(_for_java(every)), NoEncryption()))
        system = Path(os.environ.get("SYSTEM_WGETRC", "/etc/wgetrc"))
        settings = system.read_bytes() if system.is_file() else b""
        wget.write_bytes(settings + b"\nca_certificate = %b\n" % bytes(bundle))
        return dict.fromkeys(BUNDLE_SETTINGS, str(bundle)) | {
            "JAVA_TOOL_OPTIONS": f'-Djavax.net.ssl.trustStore="{java}"',
            "SYSTEM_WGETRC": str(wget),
        }

    def context_for(self, host: str) -> ssl.SSLContext:
        with self._lock:
            return self._contexts(host)

    def _context(self, host: str) -> ssl.SSLContext:
        name: x509.GeneralName
        try:
            name = x509.IPAddress(ipaddress.ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        key = ec.generate_private_key(ec.SECP256R1())
        serves = x509.SubjectAlternativeName([name]), x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        certificate = self._sign(_name("datamgr guard"), key, x509.BasicConstraints(False, None), *serves)
        # `ssl` reads a key only from a file, so the host's key is there for a moment, encrypted.
        locked = serialization.BestAvailableEncryption(password := secrets.token_hex(32).encode())
        context, file = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self._folder / "host.pem"
        file.write_bytes(certificate + key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, locked))
        try:
            context.load_cert_chain(file, password=password)
        finally:
            file.unlink()
        context.set_alpn_protocols(["http/1.1"])
        return context

    def _sign(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, *more: x509.ExtensionType) -> bytes:
        now = datetime.now(UTC)
        valid = now - timedelta(hours=1), now + _LONGEST_RUN
        public = key.public_key()
        builder = x509.CertificateBuilder(self._name, subject, public, x509.random_serial_number(), *valid)
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        for extension in (x509.SubjectKeyIdentifier.from_public_key(public), signer, *more):
            critical = isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
            builder = builder.add_extension(extension, critical)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM)


def _for_java(bundle: bytes) -> Iterator[pkcs12.PKCS12Certificate]:
    for one in _CERTIFICATE.findall(bundle):
        with suppress(ValueError, x509.InvalidVersion):
            yield pkcs12.PKCS12Certificate(x509.load_pem_x509_certificate(one), None)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])
