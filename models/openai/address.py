"""Where a served model is, and which key may go there."""

import ipaddress
import os
import re
import socket
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from harness.errors import InputError

OPENAI_HOST = "api.openai.com"


@dataclass(frozen=True)
class Address:
    url: str
    host: str
    key_variable: str | None  # the environment variable that holds its key

    @classmethod
    def of(cls, base_url: object, key_variable: str | None = None) -> "Address":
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
                "Take it out, export the key, and name its variable in model.api_key_env."
            )
        if key_variable and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]+", str(key_variable)):
            raise InputError("model.api_key_env takes the name of a variable, such as MY_API_KEY, and not the key.")
        address = cls(url, parts.hostname, key_variable)
        return replace(address, key_variable="OPENAI_API_KEY") if address.is_openai and not key_variable else address

    @property
    def is_openai(self) -> bool:
        """Its regions have hosts of their own, such as eu.api.openai.com."""
        return self.url.lower().startswith("https:") and f".{self.host}".endswith(f".{OPENAI_HOST}")

    def key(self) -> str:
        if not self.key_variable:
            return ""
        key = os.environ.get(self.key_variable, "").strip()
        if not key:
            raise InputError(f"${self.key_variable} is not set. Export the server's key under that name.")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"${self.key_variable} holds a character that no key has. Set it again.")
        return key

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
