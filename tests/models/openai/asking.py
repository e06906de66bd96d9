from harness.items import Item, Request
from harness.model import Batch, Decoding
from harness.models.openai import OpenAI

KEY = "sk-test-0123456789"
SAMPLED = {"temperature": 0.7, "top_p": 0.9, "top_k": 50}


def batch(count=1, picture=None, continuations=(), name="q"):
    ids = [f"{name}{number}" for number in range(count)]
    return Batch(picture, tuple(Request(id, id, 2**62, Item(id, id), continuations=continuations) for id in ids))


def ask(stub, *batches, model=None, **decoding):
    served = OpenAI(stub.url, "served-model", **{"api_key_env": "OPENAI_API_KEY", **(model or {})})
    return sorted(served.answer(batches or [batch()], Decoding(**decoding)), key=lambda answer: answer.id)
