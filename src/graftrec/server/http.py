"""JSON in and out. FastAPI's own encoding takes longer than a list does."""

from typing import Any

from fastapi import HTTPException, Request, Response
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from graftrec.messages import GraftrecError
from graftrec.server.schemas import MAX_BODY, Problem, RecommendRequest

QUESTION_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {
                "schema": RecommendRequest.model_json_schema(),
                "example": {"history": ["1", "2"], "k": 5, "why": True},
            }
        },
    }
}
REFUSALS: dict[int | str, Any] = {"4XX": {"model": Problem, "description": "The cause."}}


def as_json(content: object, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


async def question_in(request: Request) -> RecommendRequest:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise HTTPException(413, f"the body is over the limit of {MAX_BODY:,} bytes.")
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short.") from None
    return checked(body)


def checked(given: bytearray | dict[str, Any]) -> RecommendRequest:
    try:
        return (
            RecommendRequest(**given)
            if isinstance(given, dict)
            else RecommendRequest.model_validate_json(given)
        )
    except ValidationError as error:
        raise GraftrecError(_first_fault(error)) from None


async def refused(request: Request, error: Exception) -> Response:
    detail = str(error) if isinstance(error, GraftrecError) else _first_fault(error)
    return as_json({"detail": detail}, 422)


def _first_fault(error: Any) -> str:
    """Pydantic's own report would repeat the input, however large."""
    fault = error.errors()[0]
    place = ".".join(str(each) for each in fault["loc"][:2] if each != "query")
    return f"{place[:100] or 'the request'}: {fault['msg']}."
