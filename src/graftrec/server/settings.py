"""What a worker process is told."""

from pathlib import Path

from pydantic import BaseModel

TOKEN_VARIABLE = "GRAFTREC_TOKEN"
SETTINGS_VARIABLE = "GRAFTREC_SERVER"


class ServerSettings(BaseModel, frozen=True):
    model: Path
    exclude: Path | None
    scratch: Path
    """A private folder that all workers share."""
    host: str
    is_loopback: bool
    workers: int
