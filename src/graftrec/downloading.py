"""Fetching MovieLens from its publisher."""

import tempfile
import zipfile
from pathlib import Path

from graftrec.messages import GraftrecError, note
from graftrec.options import lookup
from graftrec.util.paths import PathLike

PUBLISHER = "https://files.grouplens.org/datasets/movielens/"
CHECKSUMS = {
    "ml-100k": "md5:0e33842e24a9c977be4e0107933c0723",
    "ml-1m": "md5:c4d9eecfca2ab87c1945afe126590906",
}
"""As GroupLens publishes them. The "latest" sets change, and so have none."""
TERMS = (
    "MovieLens is by GroupLens Research, University of Minnesota. It is for research: commercial "
    "use and redistribution need their permission. Do not imply their endorsement, and cite Harper "
    "and Konstan, 2015. Its README has the full terms."
)


def download(name: str, folder: PathLike = ".") -> Path:
    """Fetch "ml-100k" or "ml-1m" into a new subfolder of `folder`, and return that."""
    import pooch

    checksum, target = lookup(CHECKSUMS, name, "data set"), Path(folder).expanduser() / name
    if target.exists():
        raise GraftrecError(f"{target} is there already. Use it, or name another folder with -o.")
    note(TERMS)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # Beside the target, so that it appears whole or not at all.
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".download-") as scratch:
            source = pooch.create(scratch, PUBLISHER, registry={f"{name}.zip": checksum})
            with zipfile.ZipFile(source.fetch(f"{name}.zip")) as archive:
                archive.extractall(scratch)
            return Path(scratch, name).rename(target)
    except ValueError as error:
        raise GraftrecError(
            f"the download of {name} does not match its checksum, and was deleted. Try again."
        ) from error
    except OSError as error:
        if (response := getattr(error, "response", None)) is not None:
            response.close()  # Pooch leaves the connection of a refused request open.
        raise GraftrecError(
            f"cannot fetch {PUBLISHER}{name}.zip into {target.parent}: {error}\n"
            "  Unpacking that file by hand does the same."
        ) from error
