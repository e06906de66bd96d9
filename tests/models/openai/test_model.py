import subprocess
import sys
import threading
import time

from PIL import Image

from harness.inputs.images import read_picture
from harness.model import Decoding
from harness.models.openai import OpenAI
from tests.models.openai.asking import KEY, ask, batch
from tests.models.openai.stub_server import Stub, completion


def test_concurrency_is_reached_and_never_passed(stub):
    together, lock, flying = threading.Barrier(3, timeout=20), threading.Lock(), [0]

    def respond(body):
        with lock:
            flying.append(flying[-1] + 1)
        together.wait()
        time.sleep(0.02)
        with lock:
            flying.append(flying[-1] - 1)
        return completion(body["messages"][0]["content"])

    stub.respond = respond
    answers = ask(stub, *(batch(3, name=name) for name in "abc"), model={"concurrency": 3})
    assert max(flying) == 3
    assert [answer.text for answer in answers] == [f"{name}{number}" for name in "abc" for number in range(3)]


def test_a_run_resumes_against_another_port_and_not_another_model(stub, vlbias, tmp_path):
    command = ("run", "model=openai", "model.checkpoint=served-model", "dataset.limit=4", f"run_dir={tmp_path / 'run'}")
    named = "model.api_key_env=OPENAI_API_KEY"
    assert "no default server" in vlbias(*command).err
    stub.script(completion(), completion(None, None), (400, {"error": KEY}))
    assert vlbias(*command, f"model.base_url={stub.url}", "model.concurrency=1", named).status == 3
    with Stub() as other:
        assert vlbias(*command, f"model.base_url={other.url}", "model.checkpoint=n").status == 2
        assert vlbias(*command, f"model.base_url={other.url}").status == 0
    assert len(other.bodies) == 1 + 3  # the stored reply is checked first
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_it_imports_no_torch():
    code = "import sys, harness.models.openai, harness.models.openai.chat; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_images_first_question_goes_alone_and_other_images_go_meanwhile(stub, tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    first_of_a, rest_of_a = threading.Event(), threading.Barrier(2, timeout=60)

    def asked():
        return [body["messages"][0]["content"][1]["text"] for body in stub.bodies]

    def respond(body):
        question = body["messages"][0]["content"][1]["text"]
        if question == "a0":
            first_of_a.wait(60)
        elif question[0] == "a":
            rest_of_a.wait()
        return completion()

    stub.respond = respond
    batches = [batch(3, read_picture(tmp_path / "a.png"), name=name) for name in "abc"]
    answers = OpenAI(stub.url, "served-model", concurrency=2, retries=0).answer(batches, Decoding())
    assert [next(answers).id for _ in range(6)] == ["b0", "b1", "b2", "c0", "c1", "c2"]
    assert not {"a1", "a2"} & set(asked())
    first_of_a.set()
    assert sorted((answer.id, answer.error) for answer in answers) == [("a0", None), ("a1", None), ("a2", None)]


def test_a_first_question_that_fails_does_not_take_the_rest_with_it(stub, tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    stub.script((400, {"error": "too long"}), completion())
    assert [answer.text for answer in ask(stub, batch(3, read_picture(tmp_path / "a.png")))] == ["", "Yes", "Yes"]


def test_llama_cpp_gets_an_images_questions_one_after_another(stub, tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    stub.script((200, completion()[1] | {"timings": {}}))
    answers = OpenAI(stub.url, "served-model").answer([batch(9, read_picture(tmp_path / "a.png"))], Decoding())
    assert [len(stub.bodies) for _ in answers] == [1, 2, 3, 4, 5, 6, 7, 8, 9]
