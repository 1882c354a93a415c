"""Models that turn texts into vectors."""

from abc import abstractmethod
from collections.abc import Callable
from importlib.util import find_spec
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any

from turnkeeper.domain.errors import Forbidden, InvalidInput, ModelError, NotConfigured, NotFound
from turnkeeper.domain.messages import Json
from turnkeeper.providers.callables import resolve
from turnkeeper.providers.choose import OWN, Models
from turnkeeper.providers.failures import translated
from turnkeeper.providers.lazy import made_once
from turnkeeper.providers.model import Client
from turnkeeper.providers.openai import ThroughOpenAI, client_from_environment

if TYPE_CHECKING:
    import openai

# In seconds. It is short because a turn waits for its query's vector, and can go on without it.
_TIMEOUT = 20.0
# Gemini's compatible endpoint refuses more.
_MOST_IN_A_REQUEST = 100
_MOST_TOKENS, _AT_ONCE = 256, 16


class Embedder(Client):
    @abstractmethod
    def embed(self, texts: list[str]) -> Any:
        """A vector for each text."""


class CallableEmbedder(Embedder):
    def __init__(self, function: Callable[[list[str]], Any]) -> None:
        self.name = getattr(function, "__qualname__", type(function).__name__)
        self._function = function

    def embed(self, texts: list[str]) -> Any:
        try:
            return resolve(self._function(texts))
        except Exception as error:
            raise ModelError(f"The embedder {self.name} raised {type(error).__name__}.") from error


class OpenAIEmbedder(Embedder):
    """`OpenAIEmbedder("NAME")` is `"openai:NAME"`. Pass a `client` for a server other than the chat model's."""

    def __init__(self, name: str, *, client: openai.OpenAI | None = None) -> None:
        self.name = f"openai:{name}"
        self.id = name
        self._given = client

    def embed(self, texts: list[str]) -> Any:
        import openai

        client = self.client
        with translated(openai, self.name, client.base_url, [{"content": text} for text in texts]):
            batches = batched(texts, _MOST_IN_A_REQUEST, strict=False)
            answers = [client.embeddings.create(model=self.id, input=list(batch)) for batch in batches]
        return [each.embedding for answer in answers for each in sorted(answer.data, key=lambda each: each.index)]

    def warm_up(self) -> None:
        _ = self.client

    @property
    def client(self) -> openai.OpenAI:
        return self._given or self._own_client

    @made_once
    def _own_client(self) -> openai.OpenAI:
        return client_from_environment(_TIMEOUT).with_options(max_retries=0)


class OnnxEmbedder(Embedder):
    """A sentence-transformers model in a folder, with mean pooling. It never downloads anything."""

    def __init__(self, folder: str) -> None:
        if not (find_spec("onnxruntime") and find_spec("tokenizers")):
            raise NotConfigured("An ONNX embedder needs Turnkeeper's [onnx] extra.")
        self._folder = Path(folder).expanduser()
        found = [path for name in ("model.onnx", "onnx/model.onnx") if (path := self._folder / name).is_file()]
        if not found or not (self._folder / "tokenizer.json").is_file():
            raise NotConfigured(f"The folder {folder} must hold tokenizer.json, and model.onnx or onnx/model.onnx.")
        self.name, self._path = "onnx", found[0]

    def embed(self, texts: list[str]) -> Any:
        import numpy as np

        tokenizer, session = self._loaded
        vectors: dict[int, Any] = {}
        # Texts of like length go together, so that little of a batch is padding.
        order = sorted(range(len(texts)), key=lambda number: len(texts[number]))
        for start in range(0, len(order), _AT_ONCE):
            numbers = order[start : start + _AT_ONCE]
            encoded = tokenizer.encode_batch([texts[number] for number in numbers])
            ids = np.array([each.ids for each in encoded], np.int64)
            mask = np.array([each.attention_mask for each in encoded], np.int64)
            given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0}
            states = session.run(None, {each.name: given[each.name] for each in session.get_inputs()})[0]
            vectors |= zip(numbers, (states * mask[..., None]).sum(axis=1), strict=True)
        return [vectors[number] for number in range(len(texts))]

    def warm_up(self) -> None:
        _ = self._loaded

    @made_once
    def _loaded(self) -> tuple[Any, Any]:
        import onnxruntime
        from tokenizers import Padding, Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        tokenizer = Tokenizer.from_file(self._folder / "tokenizer.json")
        tokenizer.padding, tokenizer.truncation = Padding(), Truncation(max_length=_MOST_TOKENS)
        return tokenizer.compile(), onnxruntime.InferenceSession(self._path, providers=["CPUExecutionProvider"])


def pass_through(request: Json, embedder: Embedder | None, models: Models, *, listed_only: bool) -> Json:
    """Send an Embeddings request to the embedder's provider, or else to that of the first OpenAI model."""
    import openai

    name = request["model"]
    if isinstance(embedder, OpenAIEmbedder):
        client = embedder.client
        if name in (*OWN, embedder.name, embedder.id):
            name, listed_only = embedder.id, False
    elif found := next((each for each in models.listed.values() if isinstance(each, ThroughOpenAI)), None):
        client = found.client
    else:
        raise NotFound("This server has no provider of embeddings. Give it an 'openai:' embedder or model.")
    if listed_only and not (name not in OWN and models.is_listed(name)):
        raise Forbidden("A user's key reaches only the server's embedder and its listed models.")
    given = request["input"]
    texts = [{"content": each} for each in (given if isinstance(given, list) else [given]) if isinstance(each, str)]
    with translated(openai, name, client.base_url, texts):
        options: Any = {"security": {"bearer_auth": True}}
        return dict(client.post("/embeddings", body=request | {"model": name}, cast_to=Json, options=options))


EmbedderChoice = str | Embedder | Callable[[list[str]], Any] | None
_KINDS: dict[str, Callable[[str], Embedder]] = {"openai": OpenAIEmbedder, "onnx": OnnxEmbedder}


def embedder_for(choice: EmbedderChoice) -> Embedder | None:
    if choice is None or isinstance(choice, Embedder):
        return choice
    if callable(choice):
        return CallableEmbedder(choice)
    kind, _, name = str(choice).partition(":")
    if kind not in _KINDS or not name.strip():
        raise InvalidInput("The embedder must be 'openai:NAME', 'onnx:FOLDER' or a callable.")
    return _KINDS[kind](name.strip())
