"""A release's interface as sets of names, and the file in tests/data that keeps them.

    flags       "run/--out"
    keys        "matrix/links/*/cudnn", "matrix/backend=host"
    fields      "results/cells[]/size/shipped_bytes:integer", "results/cells[]/status=ok", "csv/id"

A * stands for a name that the user chooses.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

Interface = dict[str, set[str]]
TYPES = {bool: "boolean", int: "integer", float: "number", str: "text", list: "list", dict: "object"}
# The objects whose keys are data, and not field names.
MAPS = re.compile(
    r"axes|cell|cells|required|references|runs|libraries|slurm_jobs|environment|\w+_by_\w+|by_sm"
)
# The fields whose values scripts compare. The machine decides those of `doctor`.
CODES = re.compile(
    r"against|api|backend|compute|component|cublas|cudnn|dtype|evidence|factor|fallback|fate|format|gate"
    r"|if_unevaluated|kind|layout|main_cause|math|method|metric|mode|module_loading|obstacles|op|outcome|pass"
    r"|role|search|severity|source|standing|state|status|verdict"
)


def flags_in_help(ask: Callable[[str], str]) -> Iterator[str]:
    """`ask` returns a command's help, and the program's for the empty name."""
    for command in ["", *re.findall(r"^  ([a-z][a-z-]*)  ", ask(""), re.MULTILINE)]:
        for names in re.findall(r"^ {2,10}(-[\w-]+(?:, +-[\w-]+)*)", ask(command), re.MULTILINE):
            yield from (f"{command or 'matrix'}/{name}" for name in re.split(", +", names))


def inherited(key: str) -> str:
    """A suite's `defaults` and groups hold the keys of a case, and one reader reads them all."""
    return re.sub(r"^suite/(defaults|cases)(/cases)*/(?=.)", "suite/cases/", key)


def keys_in_schema(file: Path) -> set[str]:
    root = json.loads(file.read_text())

    def walk(node: Any, path: str, within: list[str]) -> Iterator[str]:
        if not isinstance(node, dict):
            return
        if (name := node.get("$ref", "").rpartition("/")[2]) and name not in within:
            yield from walk(root["definitions"][name], path, [*within, name])
        for value in node.get("enum", []):
            yield f"{path}={str(value).lower()}"
        for part in [*node.get("anyOf", []), *node.get("allOf", []), node.get("items")]:
            yield from walk(part, path, within)
        for key, part in (node.get("properties", {}) | {"*": node.get("additionalProperties")}).items():
            if part:
                yield f"{path}/{key}"
                yield from walk(part, f"{path}/{key}", within)

    return {inherited(key) for key in walk(root, file.stem, [])}


def keys_in_sample(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, part in value.items():
            yield inherited(f"{path}/{key}")
            yield from keys_in_sample(part, f"{path}/{key}")
    elif isinstance(value, list):
        for part in value:
            yield from keys_in_sample(part, path)
    else:
        yield inherited(f"{path}={str(value).lower()}")


def fields_in(value: Any, path: str) -> Iterator[str]:
    yield f"{path}:{TYPES.get(type(value), 'null')}"
    name = path.rpartition("/")[2].removesuffix("[]")
    if isinstance(value, dict):
        is_map = MAPS.fullmatch(name) and not is_row(path)
        for key, part in value.items():
            yield from fields_in(part, f"{path}/{'*' if is_map else key}")
    elif isinstance(value, list):
        for part in value:
            yield from fields_in(part, path + "[]")
    elif isinstance(value, str) and CODES.fullmatch(name) and re.fullmatch(r"[\w-]+", value):
        if not path.startswith("doctor/"):
            yield f"{path}={value}"


def is_row(path: str) -> bool:
    """An item of a list has fields, but for the matches by which gates choose cells."""
    return path.endswith("[]") and "/gates[]/" not in path


def missing(wanted: Iterable[str], found: set[str]) -> list[str]:
    def is_found(name: str) -> bool:
        pattern = re.compile(re.escape(name).replace(r"\*", "[^/=]+"))
        return name in found or any(map(pattern.fullmatch, found))

    return sorted(name for name in wanted if not is_found(name))


def write(file: Path, interface: Interface) -> None:
    """One line holds all the names below one place."""
    parts: dict[str, dict[str, str]] = {}
    for part, names in interface.items():
        lines = parts[part] = {}
        for place, _, name in sorted(name.rpartition("/") for name in names if "/" in name):
            lines[place] = f"{lines.get(place, '')} {name}".strip()
    file.write_text(json.dumps(parts, indent=2) + "\n")


def read(file: Path) -> Interface:
    return {
        part: {f"{place}/{name}" for place, names in lines.items() for name in names.split()}
        for part, lines in json.loads(file.read_text()).items()
    }
