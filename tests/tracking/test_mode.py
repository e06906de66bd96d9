import socket
import sys
import time

import pytest

from harness.tracking import mode
from harness.tracking.mode import choose_mode


@pytest.mark.parametrize(
    ("wish", "logged_in", "status", "expected", "as_wished"),
    [
        (None, False, 200, "disabled", True),
        (None, True, 200, "online", True),
        (None, True, 405, "online", True),
        (None, True, 503, "offline", True),
        ("online", True, 503, "offline", False),
        ("online", False, 200, "offline", False),
        ("offline", True, 200, "offline", True),
        ("disabled", True, 200, "disabled", True),
        ("onlin", True, 200, "offline", False),
    ],
)
def test_the_mode_follows_the_wish_the_login_and_the_server(
    server, monkeypatch, wish, logged_in, status, expected, as_wished
):
    server.status = status
    monkeypatch.setenv("WANDB_API_KEY", "k" * 40 if logged_in else "")
    choice = choose_mode(wish)
    assert (choice.mode, choice.as_wished) == (expected, as_wished)


@pytest.mark.parametrize(("wish", "warned"), [(None, False), ("online", True), ("offline", True), ("disabled", False)])
def test_without_wandb_a_run_goes_on_and_warns_whoever_asked_for_it(wish, warned, monkeypatch, vlbias):
    monkeypatch.setitem(sys.modules, "wandb", None)
    result = vlbias("run", "model=constant", "dataset=demo", f"wandb.mode={wish or 'null'}")
    assert result.status == 0, result.err
    assert ("pip install wandb" in result.err) == (wish != "disabled")
    assert choose_mode(wish).as_wished != warned


def test_a_server_that_never_answers_costs_only_the_deadline(monkeypatch):
    monkeypatch.setattr(mode, "ANSWER_SECONDS", 0.2)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments: time.sleep(600))
    monkeypatch.setenv("WANDB_API_KEY", "k" * 40)
    assert choose_mode(None).mode == "offline"


def test_what_wandb_login_and_wandb_offline_leave_is_read(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine example.org login me password other\n")
    assert choose_mode(None).mode == "disabled"
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1:{server.server_port}\n  login user\n  password {'k' * 40}\n")
    assert choose_mode(None).mode == "online"
    (tmp_path / "settings").write_text("[default]\nmode = offline\n")
    assert choose_mode(None).mode == "offline"
    monkeypatch.setenv("WANDB_MODE", "disabled")
    assert (choose_mode(None).mode, choose_mode("online").mode) == ("disabled", "online")


def test_damaged_login_files_mean_no_login(tmp_path):
    for name in ("netrc", "settings"):
        (tmp_path / name).write_bytes(b"\xff\xfe nonsense")
    assert choose_mode(None).mode == "disabled"


def test_the_server_that_is_asked_is_the_client_s_own_default():
    import wandb

    assert wandb.Settings().base_url in mode.PUBLIC_SERVERS
