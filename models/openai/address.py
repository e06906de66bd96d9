"""Where a served model is, and whether that is this machine."""

import ipaddress
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from harness.errors import InputError

KEY_VARIABLE = "OPENAI_API_KEY"


@dataclass(frozen=True)
class Address:
    url: str
    host: str

    @classmethod
    def of(cls, base_url: object) -> "Address":
        """No message repeats the URL, which may hold a secret."""
        url = str(base_url).strip().rstrip("/").removesuffix("/chat/completions")
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.port != 0 and url.isprintable() and " " not in url
        except ValueError:
            valid = False
        if not valid or not parts.hostname:
            raise InputError("model.base_url is not an http or https URL. Write it as http://127.0.0.1:8000/v1.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise InputError(
                "model.base_url holds a password or a query, and the run would store it. "
                f"Take it out, and put the key in ${KEY_VARIABLE}."
            )
        return cls(url, parts.hostname)

    @property
    def local(self) -> bool:
        try:
            address = ipaddress.ip_address(self.host)
        except ValueError:
            return self.host in ("localhost", socket.gethostname().lower())
        return address.is_loopback or address.is_unspecified

    @property
    def notice(self) -> str | None:
        if self.local:
            return None
        manner = "" if self.url.lower().startswith("https:") else ", unencrypted"
        return f"Images and prompts will leave this machine: they are sent to {self.host}{manner}."
