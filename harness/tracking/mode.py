"""Choosing between online, offline and disabled. This comes before W&B is imported, whose own fallback can hang."""

import configparser
import netrc
import os
import threading
import urllib.error
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

MODES = ("online", "offline", "disabled")
PUBLIC_SERVERS = ("https://api.forge.coreweave.com", "https://api.wandb.ai")  # the client's default, and its older name
ANSWER_SECONDS = 5.0


@dataclass(frozen=True)
class Choice:
    mode: str
    reason: str
    as_wished: bool = True  # false where the user must fix something to get what they asked for

    def __str__(self) -> str:
        return f"{self.mode}, because {self.reason}"


def choose_mode(wish: object) -> Choice:
    """`wish` is wandb.mode. Where that is null, W&B's own setting counts, as `wandb offline` leaves it."""
    source = "wandb.mode"
    if wish is None:
        source, wish = "WANDB_MODE or W&B's settings file", _setting("mode")
    if wish != "disabled" and not find_spec("wandb"):
        return Choice("disabled", "it is not installed. To track runs, run `pip install wandb`", as_wished=not wish)
    if wish in ("offline", "disabled"):
        return Choice(str(wish), f"{source} says so")
    if wish not in (None, "online"):
        return Choice("offline", f"{source} says {wish!r}. Set it to one of {', '.join(MODES)}", as_wished=False)
    server = _setting("base_url") or PUBLIC_SERVERS[0]
    if not _logged_in(server):
        reason = "you are not logged in. To track runs, run `wandb login` or set WANDB_API_KEY"
        return Choice("offline", reason, as_wished=False) if wish else Choice("disabled", reason)
    if not _answers(server):
        return Choice("offline", f"{urlsplit(server).hostname} does not answer", as_wished=not wish)
    return Choice("online", "you are logged in and it answers")


def _setting(name: str) -> str | None:
    if value := os.environ.get(f"WANDB_{name.upper()}"):
        return value
    folder = os.environ.get("WANDB_CONFIG_DIR") or os.path.expanduser("~/.config/wandb")  # noqa: PTH111 (never raises)
    files = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error, UnicodeError):
        files.read([Path(folder, "settings"), Path("wandb", "settings")])
    return files.get("default", name, fallback=None)


def _logged_in(server: str) -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    try:
        machines = netrc.netrc(Path(os.environ.get("NETRC") or "~/.netrc").expanduser()).hosts
    except (OSError, ValueError, RuntimeError, netrc.NetrcParseError):
        return False
    names = PUBLIC_SERVERS if server.rstrip("/") in PUBLIC_SERVERS else [server]
    return any(urlsplit(name).netloc in machines for name in names)


def _answers(server: str) -> bool:
    answered = threading.Event()

    def ask() -> None:
        try:
            urllib.request.urlopen(f"{server.rstrip('/')}/graphql", timeout=ANSWER_SECONDS).close()
            answered.set()
        except urllib.error.HTTPError as refusal:
            if refusal.code < 500:  # we sent no key, so a refusal is an answer
                answered.set()
        except Exception:
            pass  # however it failed, it did not answer

    # A thread, because a name lookup ignores the timeout.
    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(ANSWER_SECONDS)
    return answered.is_set()
