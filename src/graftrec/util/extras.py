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
    if not all(map(find_spec, _MODULES[extra])):
        raise GraftrecError(f'{job} needs the {extra} extra: pip install "graftrec[{extra}]"')
