"""A centre's own certificate authority, and servers' certificates under it."""

import ipaddress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self, cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

# A head's clock may be far behind after a power cut, and nobody will be there to renew these.
_VALID_FROM = datetime(2020, 1, 1, tzinfo=UTC)
_VALID_FOR = timedelta(days=20 * 365)
_AUTHORITY = "milkspec authority"
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Identity:
    """A certificate and its private key, in PEM form."""

    certificate: str
    key: str

    @classmethod
    def new_authority(cls) -> Self:
        key = _new_key()
        signs_certificates = x509.KeyUsage(*[False] * 5, True, True, False, False)  # type: ignore
        draft = (
            _draft(_AUTHORITY, key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs_certificates, critical=True)
        )
        return cls._signed(draft, key, key)

    def issue(self, hosts: list[str], subject: str = "milkspec broker") -> Self:
        """A server's identity, for these names or addresses."""
        own = serialization.load_pem_private_key(self.key.encode(), None)
        key = _new_key()
        names = x509.SubjectAlternativeName([name for host in hosts for name in _names_of(host)])
        draft = (
            _draft(subject, key)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(names, critical=False)
        )
        return self._signed(draft, key, cast(ec.EllipticCurvePrivateKey, own))

    @classmethod
    def _signed(
        cls,
        draft: x509.CertificateBuilder,
        key: ec.EllipticCurvePrivateKey,
        authority: ec.EllipticCurvePrivateKey,
    ) -> Self:
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key())
        certificate = draft.add_extension(issuer, critical=False).sign(authority, hashes.SHA256())
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return cls(
            certificate.public_bytes(_PEM).decode(), key.private_bytes(_PEM, *plain).decode()
        )


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())  # far lighter on a board than RSA


def _draft(subject: str, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    subject_name, issuer_name = (
        x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]) for name in (subject, _AUTHORITY)
    )
    return x509.CertificateBuilder(
        issuer_name=issuer_name,
        subject_name=subject_name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=_VALID_FROM,
        not_valid_after=datetime.now(UTC) + _VALID_FOR,
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _names_of(host: str) -> list[x509.GeneralName]:
    # An address goes in as a name too, which is all that older builds of mbedTLS compare.
    try:
        return [x509.DNSName(host), x509.IPAddress(ipaddress.ip_address(host))]
    except ValueError:
        return [x509.DNSName(host)]
