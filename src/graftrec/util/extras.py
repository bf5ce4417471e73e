"""The optional dependencies."""

from importlib.util import find_spec

from graftrec.messages import GraftrecError

_MODULES = {
    "cluster": ["distributed"],
    "postgres": ["psycopg"],
    "serve": ["fastapi", "fastapi_offline", "prometheus_client", "uvicorn"],
    "text": ["sentence_transformers"],
}


def need_extra(extra: str, job: str) -> None:
    """Stop `job`, with the command that installs `extra`, if one of its modules is missing."""
    if not all(map(find_spec, _MODULES[extra])):
        # By path: the name "graftrec" on PyPI is not this project's.
        raise GraftrecError(
            f'{job} needs the {extra} extra. In a clone of graftrec, run: pip install ".[{extra}]"'
        )
