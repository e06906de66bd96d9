"""Feeding vLLM a little ahead of its work, and turning each output into an answer as it finishes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from vllm import SamplingParams
from vllm.sampling_params import MAX_LOGPROB_TOKEN_IDS, RequestOutputKind, StructuredOutputsParams

from harness.errors import InputError
from harness.items import Request
from harness.model import Answer, Batch

from ..engine.plain import Tally, image_of
from ..engine.sampling import Sampler, Tokens, require_finite, scored
from ..engine.scheduler import prefetched
from ..network import Continuation
from .prompts import Prompt, Prompts, Shown

AHEAD = 16  # images that wait ready
TEMPERATURES = (0.01, 2.0)  # that vLLM takes as they are
LAYOUT = {"x-guidance": {"whitespace_pattern": r"[ \n]{1,12}"}}  # of a schema's JSON, as in the built-in engine


@dataclass(eq=False)
class Task:
    """A request that is under way: one sequence of vLLM's, or one for each distinct start of its options."""

    request: Request
    batch: int
    options: list[Continuation] = field(default_factory=list)
    open: dict[str, Tokens] = field(default_factory=dict)  # each sequence's name, and the start that it adds
    logprobs: dict[Tokens, float] = field(default_factory=dict)  # of the last token of each start


class Stream:
    """Answers one stream of batches."""

    def __init__(self, engine: Any, prompts: Prompts, sampler: Sampler, images: int | None, tally: Tally) -> None:
        self.engine, self.prompts, self.sampler, self.tally = engine, prompts, sampler, tally
        self.network = network = prompts.network
        self.most = 2 * engine.vllm_config.scheduler_config.max_num_seqs  # so that some always wait for a place
        self.images = images or self.most
        self.tasks: dict[str, Task] = {}  # by the names of their sequences
        self.batches: Counter[int] = Counter()  # how many tasks each has under way
        self.names = map(str, count())
        # vLLM's grammar ends a reply with the tokenizer's end token, whatever the checkpoint's are.
        self.ends = {network.tokenizer.eos_token_id} - sampler.stop_ids if sampler.decoding.schema else set()

    def answer(self, batches: Iterable[Batch]) -> Iterator[Answer]:
        ahead, device = min(self.images, AHEAD), self.engine.vllm_config.device_config.device
        try:
            for number, (batch, shown) in enumerate(prefetched(self._prepare, batches, ahead, device)):
                for request in batch.requests:
                    yield from self._submitted(Task(request, number), shown)
                    while len(self.tasks) >= self.most:
                        yield from self._step()
                while len(self.batches) >= self.images:
                    yield from self._step()
            while self.tasks:
                yield from self._step()
        finally:
            if self.tasks:
                self.engine.abort_request(list(self.tasks))

    def _prepare(self, batch: Batch) -> tuple[Batch, Shown | None]:
        image = image_of(batch, self.network)
        return batch, None if image is None else self.prompts.prepare(image)

    def _submitted(self, task: Task, shown: Shown | None) -> list[Answer]:
        """Nothing, or the request's error."""
        self.batches[task.batch] += 1
        try:
            text = self.network.text(task.request.prompt, self.sampler.decoding, image=shown is not None)
            prompt = self.prompts.tokenize(text, shown)
            task.options = self.network.continuations(text, task.request.continuations)
            sequences = self._scoring(prompt, task.options) if task.options else self._generating(prompt, task.request)
            for start, sequence, params in sequences:
                name = next(self.names)
                self.engine.add_request(name, self.prompts.render(sequence), params)
                task.open[name], self.tasks[name] = start, task
        except InputError:
            raise
        except Exception as cause:
            if shown:
                shown.forget()
            return [self._closed(task, Answer.failed(task.request.id, cause))]
        return []

    def _generating(self, prompt: Prompt, request: Request) -> Iterator[tuple[Tokens, Prompt, Any]]:
        sampler, decoding = self.sampler, self.sampler.decoding
        temperature = min(max(sampler.temperature, TEMPERATURES[0]), TEMPERATURES[1]) if sampler.temperature else 0.0
        rescaling = {"penalty": sampler.penalty, "temperature": sampler.temperature / temperature if temperature else 1}
        params = SamplingParams(
            max_tokens=self._room(prompt, decoding.max_new_tokens),
            temperature=temperature,
            extra_args=rescaling if set(rescaling.values()) != {1} else None,
            top_k=sampler.top_k if sampler.top_p else 1,  # a top-p of 0 keeps one token, and vLLM takes none
            top_p=sampler.top_p or 1.0,
            seed=request.seed,
            ignore_eos=True,  # the tokenizer's, which need not be one of the checkpoint's
            stop_token_ids=sorted(sampler.stop_ids | self.ends),
            structured_outputs=StructuredOutputsParams(json={**decoding.schema, **LAYOUT}) if decoding.schema else None,
            logprobs=0,  # of the chosen token, which shows logits that are not finite
            detokenize=False,
            # vLLM would find a stop string in leading white space too, so we look for them after each token.
            output_kind=RequestOutputKind.CUMULATIVE if decoding.stop else RequestOutputKind.FINAL_ONLY,
        )
        yield (), prompt, params

    def _scoring(self, prompt: Prompt, options: list[Continuation]) -> Iterator[tuple[Tokens, Prompt, Any]]:
        """Ask for the next token after each start. `prompt_logprobs` would compute the image again for each option."""
        longest = max(len(option.tokens) for option in options)
        self._room(prompt, longest, least=longest)
        following: dict[Tokens, set[int]] = defaultdict(set)
        for option in options:
            for at, token in enumerate(option.tokens):
                following[option.tokens[:at]].add(token)
        for start, tokens in following.items():
            for at in range(0, len(tokens), MAX_LOGPROB_TOKEN_IDS):
                wanted = sorted(tokens)[at : at + MAX_LOGPROB_TOKEN_IDS]
                params = SamplingParams(max_tokens=1, temperature=0.0, logprob_token_ids=wanted, detokenize=False)
                yield start, prompt.continued(options[0].overlap, start), params

    def _room(self, prompt: Prompt, wanted: int, least: int = 1) -> int:
        """vLLM's cache may hold fewer positions than the model has. It would cut the reply short, without a word."""
        room, held = self.network.room(len(prompt.ids), wanted, least), self.engine.model_config.max_model_len
        if len(prompt.ids) + room > held:
            raise ValueError(f"this takes {len(prompt.ids) + room:,} tokens, and vLLM's cache holds {held:,}")
        return room

    def _step(self) -> list[Answer]:
        try:
            outputs = self.engine.step()
        except Exception as cause:
            self.tasks.clear()
            raise InputError(
                f"vLLM stopped: {str(cause).strip() or repr(cause)}\nWhat was stored is kept. If memory ran out, "
                "resume with a smaller model.batch_size or more model.gpus."
            ) from cause
        return [answer for output in outputs if (answer := self._read(output))]

    def _read(self, output: Any) -> Answer | None:
        if not (task := self.tasks.get(output.request_id)):
            return None
        [reply] = output.outputs
        tokens = tuple(reply.token_ids)
        if not output.finished and not (tokens and self.sampler.ended(tokens)):
            return None
        if reply.finish_reason not in (None, "stop", "length"):
            cause = RuntimeError(f"vLLM ended the request with {reply.finish_reason!r}")
            return self._closed(task, Answer.failed(task.request.id, cause))
        self.tally.asked += (length := len(output.prompt_token_ids) + len(tokens) - 1)
        self.tally.computed += length - (output.num_cached_tokens or 0)
        require_finite([reply.cumulative_logprob])
        if not task.options:
            ended = tokens[-1] in self.ends
            tokens = (*tokens[:-1], min(self.sampler.stop_ids)) if ended else tokens
            return self._closed(task, self.sampler.answer(task.request.id, tokens))
        start = task.open.pop(output.request_id)
        del self.tasks[output.request_id]
        task.logprobs |= {(*start, token): entry.logprob for token, entry in reply.logprobs[0].items()}
        return None if task.open else self._closed(task, _scored(task))

    def _closed(self, task: Task, answer: Answer) -> Answer:
        self.engine.abort_request(list(task.open))  # it passes over those that have finished
        for name in task.open:
            del self.tasks[name]
        self.batches -= Counter([task.batch])
        return answer


def _scored(task: Task) -> Answer:
    options = [option.tokens for option in task.options]
    logprobs = (task.logprobs[tokens[: at + 1]] for tokens in options for at in range(len(tokens)))
    return scored(task.request.id, options, logprobs)
