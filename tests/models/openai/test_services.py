"""What hosted services answer, and what may be sent to them."""

import base64
import io
import json

import pytest
from PIL import Image, PngImagePlugin

from harness.errors import InputError
from harness.inputs.images import read_picture
from harness.models.openai.address import Address
from tests.models.openai.asking import KEY, ask, batch
from tests.models.openai.stub_server import completion

FLAGGED = {"code": 403, "message": "It requires moderation", "metadata": {"reasons": ["hate"], "flagged_input": "q0"}}
POLICY = {"code": "invalid_prompt", "message": "Invalid prompt: we've limited access to this content."}
NO_ROOM = {
    "code": None,
    "message": "Could not finish the message because max_tokens or model output limit was reached.",
}


@pytest.mark.parametrize(
    ("status", "error", "finish"),
    [(403, FLAGGED, "refusal"), (200, FLAGGED, "refusal"), (400, POLICY, "refusal"), (400, NO_ROOM, "length")],
)
def test_a_refusal_on_policy_and_a_cut_reply_are_replies(stub, status, error, finish):
    stub.script((status, {"error": error}), completion())
    first, second = ask(stub, batch(2), model={"concurrency": 1})
    assert (first.error, first.finish, second.text, len(stub.bodies)) == (None, finish, "Yes", 2)


def test_any_other_403_is_about_the_key(stub):
    stub.script((403, {"error": {"message": "This account has been flagged, and is closed."}}))
    with pytest.raises(InputError, match="Check the key"):
        ask(stub)


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"code": 429, "message": "Slow down"}},
        {"error": "upstream went away"},
        {"choices": [{"message": {"content": "Ye"}, "finish_reason": "error", "error": {"code": 502}}]},
    ],
)
def test_an_error_in_the_body_of_a_200_is_retried(stub, body):
    stub.script((200, body, {"Retry-After": "0.01"}), completion())
    assert ask(stub)[0].text == "Yes"


def test_no_credit_in_the_body_of_a_200_stops_the_run(stub):
    stub.script((200, {"error": {"code": 402, "message": "Insufficient credits"}}))
    with pytest.raises(InputError, match="Add credit"):
        ask(stub)


def test_a_reasoning_model_whose_cut_reply_is_a_400_gets_more_room(stub, vlbias):
    stub.respond = lambda body: completion() if body["max_tokens"] > 500 else (400, {"error": NO_ROOM})
    served = ("model=openai", "model.checkpoint=served-model", f"model.base_url={stub.url}", "model.concurrency=1")
    assert vlbias(*served, "dataset.limit=40").status == 0
    limits = [body["max_tokens"] for body in stub.bodies]
    assert (limits.count(2048), len(limits) <= 40 + 2 * 11) == (40, True)  # after ten, the rest skip a limit


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1", KEY),
        ("https://EU.api.openai.com/v1", KEY),
        ("http://api.openai.com/v1", ""),
        ("https://api.openai.com.invalid/v1", ""),
        ("https://notapi.openai.com/v1", ""),
        ("https://models.invalid/api.openai.com", ""),
        ("http://127.0.0.1:8000/v1", ""),
    ],
)
def test_openais_key_is_for_openai_alone(monkeypatch, url, key):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert Address.of(url).key() == key  # which connects to nothing


def test_another_server_gets_only_the_key_that_is_named(stub, monkeypatch):
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}")
    monkeypatch.setenv("LAB_TOKEN", "t-123456")
    ask(stub, model={"api_key_env": None}), ask(stub, model={"api_key_env": "LAB_TOKEN"})
    assert stub.keys == ["Bearer none", "Bearer t-123456"]
    assert KEY not in json.dumps(stub.headers)


@pytest.mark.parametrize(("variable", "message"), [("UNSET_KEY", "is not set"), (KEY, "the name of a variable")])
def test_a_wrong_variable_is_refused_and_a_key_in_its_place_is_not_repeated(stub, variable, message):
    with pytest.raises(InputError, match=message) as caught:
        ask(stub, model={"api_key_env": variable})
    assert (KEY in str(caught.value), stub.bodies) == (False, [])


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    ("name", "saving", "reading"),
    [
        ("a.jpg", {}, {}),
        ("a.jpg", {"progressive": True, "restart_marker_blocks": 1}, {}),
        ("a.jpg", {"keep_rgb": True}, {}),
        ("a.jpg", {}, {"jpeg_quality": 85}),
        ("a.jpg", {}, {"longest_side": 20}),
        ("a.png", {}, {}),
        ("a.webp", {}, {}),
    ],
)
def test_an_image_goes_upright_and_without_its_metadata(stub, tmp_path, name, saving, reading, orientation):
    secret, exif, text = b"Subject 17", Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({0x013B: secret.decode(), 0x0112: orientation, 0x8825: {1: "N", 2: (52.0, 0.0, 4.0)}})
    text.add_text("Author", secret.decode())
    photograph = Image.merge("RGB", [Image.effect_noise((40, 20), 80)] * 3)
    photograph.save(tmp_path / name, exif=exif, comment=secret, xmp=secret, icc_profile=secret, pnginfo=text, **saving)
    with (tmp_path / name).open("ab") as file:
        file.write(secret)  # as phones append a video, or a depth map
    picture = read_picture(tmp_path / name, **reading)
    ask(stub, batch(picture=picture))
    data = base64.b64decode(stub.bodies[0]["messages"][0]["content"][0]["image_url"]["url"].partition(",")[2])
    sent = Image.open(io.BytesIO(data))
    assert (secret in data, dict(sent.getexif()), "icc_profile" in sent.info) == (False, {}, False)
    assert sent.tobytes() == picture.pixels.tobytes()
    assert (sent.height > sent.width) == (orientation == 6)
