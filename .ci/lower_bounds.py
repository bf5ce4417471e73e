"""Print the oldest allowed version of each dependency, where another is installed."""

import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
optional = [x for name in Requirement(*extras["all"]).extras for x in extras[name]]
for each in map(Requirement, project["dependencies"] + optional):
    [lowest] = (x.version for x in each.specifier if x.operator == ">=")
    if Version(lowest) != Version(Version(version(each.name)).public):
        print(f"{each.name}[{','.join(each.extras)}]=={lowest}")
