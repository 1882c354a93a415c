"""The routes that list models and pass embeddings through."""

from fastapi import APIRouter, Response

from turnkeeper import NotFound
from turnkeeper.domain.inputs import check_json
from turnkeeper.domain.messages import Json
from turnkeeper.server.callers import Calling, unescaped
from turnkeeper.server.encoding import as_json
from turnkeeper.server.gateway import bodies

router = APIRouter(prefix="/v1", tags=["OpenAI"])


@router.get("/models")
async def models(caller: Calling) -> Response:
    """The listed models, with the server's own first."""
    names = list(caller.completions.models.listed) or ["none"]
    ends = {"has_more": False, "first_id": names[0], "last_id": names[-1]}
    return as_json({"object": "list", "data": list(map(_described, names)), **ends})


@router.get("/models/{name:path}")
async def model(caller: Calling, name: str) -> Response:
    """One listed model."""
    if not caller.completions.models.is_listed(name := unescaped(name)):
        raise NotFound("No model with this name is listed.")
    return as_json(_described(name))


@router.post("/embeddings")
async def embed(caller: Calling, body: bodies.Embedding) -> Response:
    """It goes to the provider of the server's embedder, or else of its first OpenAI model. Nothing is stored."""
    request = check_json(body.parameters(), "request")
    return as_json(await caller.completions.aembed(request, listed_only=caller.key.user_id is not None))


def _described(name: str) -> Json:
    """With the fields of both OpenAI's SDK and Anthropic's."""
    openai = {"id": name, "object": "model", "created": 0, "owned_by": "turnkeeper"}
    return openai | {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
