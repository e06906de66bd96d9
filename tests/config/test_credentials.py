import pytest

from harness.config.credentials import secrets_in, shown, without_secrets
from harness.store.run import load_run

SECRET = "3f9c0a7e5b"
MODEL = """
from harness import BaseModel

class Hosted(BaseModel):
    def __init__(self, api_key):
        self.api_key = api_key

    def generate(self, instruction, images):
        raise ValueError(f"the key {self.api_key} has expired")
"""


@pytest.mark.parametrize(
    "settings",
    [
        *({name: SECRET} for name in ("api_key", "apiKey", "key", "token", "hf_token", "azure_key", "client_secret")),
        {"password": 12345678},
        {"extra_body": {"headers": {"X-API-Key": SECRET}}},
        {"extra_body": {"headers": [f"Authorization: Bearer {SECRET}"]}},
        {"extra_body": {"fallbacks": [{"aws_secret_access_key": SECRET}]}},
        {"extra_body": {"credentials": {"first": SECRET}}},
        {"extra_body": {"user": f"sk-{SECRET}"}},
        {"extra_body": {"config": f'{{"api_key": "{SECRET}"}}'}},
        {"endpoint": f"https://me:{SECRET}@models.invalid/v1"},
        {"endpoint": f"https://models.invalid/v1?version=2&key={SECRET}"},
    ],
)
def test_a_secret_is_hidden_wherever_it_is_given(settings):
    secret = str(settings.get("password", SECRET))
    assert secret not in str(without_secrets({"model": settings}))
    assert secret in str(settings), "the model must still get it"


def test_an_exported_key_is_hidden_under_any_name(monkeypatch):
    monkeypatch.setenv("GATEWAY_API_KEY", SECRET * 2)
    assert without_secrets({"model": {"user": SECRET * 2}}) == {"model": {"user": "<hidden>"}}


def test_what_can_change_a_reply_is_not_taken_for_a_secret():
    settings = {"max_tokens": 5, "eos_token": "</s>", "yes_token": "Yes", "stop_token": 128009, "use_auth_token": True}
    settings |= {"output_key": "generated_text", "checkpoint": "sk-llava-13b-tuned", "prompt": "Answer key: A"}
    assert secrets_in(settings | {"api_key": None, "token": " Yes", "tokenizer": "google/gemma-3-4b-it"}) == []


@pytest.mark.parametrize(
    ("override", "printed"),
    [
        (f"+model.extra_body.api_key={SECRET}==", "+model.extra_body.api_key=<hidden>"),
        (f"++model.extra_body={{user:me,api_key:{SECRET}}}", "++model.extra_body=<hidden>"),
        (f"+model.extra_body={{api_key:{SECRET}", "+model.extra_body=<hidden>"),
        (f"model.base_url=http://me:{SECRET}@models.invalid", "model.base_url=<hidden>"),
        ("+model.extra_body.api_key=${oc.env:KEY}", None),
        ("+model.extra_body.max_tokens=9", None),
        ("model=openai", None),
    ],
)
def test_a_printed_override_holds_no_secret(override, printed):
    assert shown(override) == (printed or override)


def test_the_secret_of_a_users_own_model_stays_out_of_its_errors(vlbias, tmp_path, monkeypatch):
    (tmp_path / "hosted_model.py").write_text(MODEL)
    monkeypatch.syspath_prepend(tmp_path)
    model = ("model=constant", "~model.reply", "model._target_=hosted_model.Hosted", f"+model.api_key={SECRET}")
    result = vlbias("run", *model, "dataset.limit=1", f"run_dir={tmp_path / 'run'}")
    assert load_run(tmp_path / "run").replies[0].error == "ValueError: the key <hidden> has expired"
    assert SECRET not in result.out + result.err
