"""Reads a dbt project's settings: where its files go, and which warehouses it runs on."""

import os
from pathlib import Path
from typing import Any

import yaml

from sqltree.dialects import DIALECTS
from sqltree.errors import OutputError
from sqltree.files import PathLike
from sqltree.terms import either

# The dialect of each of dbt's adapter types.
ADAPTERS = {name: name for name in DIALECTS if name != "tsql"} | {"mariadb": "mysql", "sqlserver": "tsql"}


class Project:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser()
        file = self.folder / "dbt_project.yml"
        if not file.is_file():
            raise OutputError(f"{str(folder)!r} holds no dbt_project.yml. Give the folder of a dbt project.")
        self._settings = _read(file)

    def folders(self, resource: str) -> list[Path]:
        """List the folders where dbt looks for a "model", "macro" or "test"."""
        paths = self._settings.get(f"{resource}-paths") or [f"{resource}s"]
        is_plain = isinstance(paths, list) and all(isinstance(p, str) and "{" not in p for p in paths)
        if not is_plain:
            raise OutputError(
                f"Cannot follow {resource}-paths in dbt_project.yml. Make it a list of folders."
            )
        return [self.folder / path for path in paths]

    def dialects(self) -> list[str]:
        """List the dialects of the targets in the project's profile, or none if it does not say."""
        places = [os.environ.get("DBT_PROFILES_DIR"), self.folder, Path.home() / ".dbt"]
        files = [Path(place, "profiles.yml") for place in places if place]
        profiles = [_read(file).get(str(self._settings.get("profile"))) for file in files if file.is_file()]
        outputs = [_mapping(_mapping(profile).get("outputs")) for profile in profiles]
        types = {str(_mapping(target).get("type")) for targets in outputs for target in targets.values()}
        if any("{" in type_ for type_ in types):  # Jinja, which only dbt can work out
            return []
        if types and not types & ADAPTERS.keys():
            raise OutputError(
                f"sqltree writes no SQL for the adapter {min(types)!r}. If it speaks one of "
                f"{', '.join(DIALECTS)}, paste what {either('to_sql', 'sqltree export')} gives "
                "for that dialect into a model."
            )
        return sorted({ADAPTERS[type_] for type_ in types & ADAPTERS.keys()})


def _read(file: Path) -> dict[str, Any]:
    try:
        return _mapping(yaml.safe_load(file.read_bytes()))
    except (OSError, yaml.YAMLError):
        # The parser's own message quotes the file, and a profile holds passwords.
        raise OutputError(
            f"Cannot read {str(file)!r} as YAML. `dbt debug` says what is wrong with it."
        ) from None


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
