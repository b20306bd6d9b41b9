"""Writes docs/reference from the program's help and from data/schemas: reference.py MATRIX FOLDER"""

import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

SCHEMAS = Path(__file__).resolve().parents[1] / "data/schemas"
Json = dict[str, Any]
TYPES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}


def prose(text: str) -> str:
    """Plain text as Markdown. What stands in backticks stays, and flags get them."""
    parts = text.split("`")
    for place in range(0, len(parts), 2):
        escaped = re.sub(r"[*<$\[]", r"\\\g<0>", parts[place])
        parts[place] = re.sub(r"(?<![\w-])--[a-z][\w=-]*", r"`\g<0>`", escaped)
    return "`".join(parts) + ("" if text.endswith(".") else ".")


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def page(title: str, source: str, parts: Iterable[str]) -> str:
    return (
        "\n\n".join([f"<!-- scripts/reference.py makes this page from {source}. -->", f"# {title}", *parts])
        + "\n"
    )


def flag_row(flag: Json) -> list[str]:
    is_flag = flag["names"].startswith("-")
    term = f"{flag['names'].replace(',', ', ')} {flag['placeholder']}" if is_flag else flag["placeholder"]
    text = prose(flag["text"])
    if flag["required"] and is_flag:
        text += " This flag is required."
    if flag["repeated"] and is_flag:
        text += " You can give it several times."
    return [f"`{term.strip()}`", text]


def commands_page(commands: list[Json]) -> Iterator[str]:
    yield (
        "`matrix help COMMAND` prints the same entries. Every command also takes `-q` to log only "
        "warnings and errors, and `-v` to log each step. [Output and exit status](../results.md) apply to "
        "all of them."
    )
    yield table(
        ["command", "what it does"], ([f"[{c['name']}](#{c['name']})", prose(c["summary"])] for c in commands)
    )
    for command in commands:
        yield f"## {command['name']}"
        yield prose(command["summary"])
        own = [flag for flag in command["flags"] if flag["names"] not in ("-q,--quiet", "-v,--verbose")]
        yield table(["argument or flag", "meaning"], map(flag_row, own))
        yield "Examples:"
        yield "\n".join(f"- `{example}`" for example in command["examples"])


def findings_page(findings: list[Json]) -> Iterator[str]:
    yield (
        "`matrix help FINDING` prints the same entries. An error fails `inspect --check`, `diff` and the "
        "gates. A warning fails only `inspect --check`, and a note fails nothing."
    )
    for group in dict.fromkeys(finding["group"] for finding in findings):
        yield f"## {group}"
        for finding in (each for each in findings if each["group"] == group):
            accepted = " If it is meant, [accept it](limits.md)." if finding["acceptable"] else ""
            yield f"### {finding['kind']}"
            yield prose(finding["meaning"])
            yield f"- **Example:** {prose(finding['example'])}\n- **Fix:** {prose(finding['fix'])}{accepted}"


def parts_of(node: Any, root: Json, seen: set[str]) -> Iterator[Json]:
    """The node and all that may stand in its place. A definition that has keys is given only once."""
    if not isinstance(node, dict):
        return
    yield node
    if (name := node.get("$ref", "").rpartition("/")[2]) and name not in seen:
        if "properties" in json.dumps(root["definitions"][name]) or name == "cases":
            seen.add(name)
        yield from parts_of(root["definitions"][name], root, seen)
    for part in [
        *node.get("anyOf", []),
        *node.get("allOf", []),
        node.get("items"),
        node.get("additionalProperties"),
    ]:
        yield from parts_of(part, root, seen)


def key_sections(parts: list[Json], path: str, root: Json, seen: set[str]) -> Iterator[str]:
    keys = {name: key for part in parts for name, key in part.get("properties", {}).items()}
    if not keys:
        return
    required = [name for part in parts for name in part.get("required", [])]
    inner = {name: list(parts_of(key, root, seen)) for name, key in keys.items()}
    rows = []
    for name, key in keys.items():
        text = prose(key["description"])
        values = dict.fromkeys(value for part in inner[name] for value in part.get("enum", []))
        if len(values) > 1 and all(isinstance(value, str) for value in values) and name != "links":
            text += " The values are " + ", ".join(f"`{value}`" for value in values) + "."
        if values and any(part.get("type") == "array" for part in inner[name]) and path == "cases":
            text += " A list makes a case for each value."
        rows.append([f"`{name}`", text + " This key is required." * (name in required)])
    yield f"## Under `{path}`" if path else "## At the top"
    yield table(["key", "meaning"], rows)
    for name in keys:
        yield from key_sections(inner[name], f"{path}.{name}".lstrip("."), root, seen)


def keys_page(schema: str, introduction: str) -> Iterator[str]:
    root = json.loads((SCHEMAS / schema).read_text())
    # A suite's `defaults` hold the keys of a case, which belong under `cases`.
    root["properties"].get("defaults", {}).pop("allOf", None)
    yield f"{introduction} Editors can complete the keys from [the schema](../../data/schemas/{schema})."
    yield from key_sections([root], "", root, set())


def heading_of(name: str) -> str:
    return re.sub(r"(?<!^)[A-Z]", r" \g<0>", name).capitalize().replace("Gpu", "GPU").replace("gpu", "GPU")


def type_of(node: Json) -> str:
    if "$ref" in node:
        heading = heading_of(node["$ref"].rpartition("/")[2])
        return f"[{heading}](#{heading.lower().replace(' ', '-')})"
    if "enum" in node:
        return ", ".join(f"`{value}`" for value in node["enum"])
    if node["type"] == "array":
        return f"list of {type_of(node['items'])}"
    return (
        f"map to {type_of(node['additionalProperties'])}" if node["type"] == "object" else TYPES[node["type"]]
    )


def json_page() -> Iterator[str]:
    root = json.loads((SCHEMAS / "output.json").read_text())
    yield (
        "With `--format json`, a command prints one of these objects. Sizes are in bytes, and a name that "
        "ends in `_us` is a time in microseconds. What was not measured is absent. Later releases add "
        "fields, so ignore those that you do not know. [The schema](../../data/schemas/output.json) has the "
        "same entries."
    )
    yield table(
        ["command", "prints"], ([f"`{name}`", type_of(node)] for name, node in root["properties"].items())
    )
    for name, node in root["definitions"].items():
        yield f"## {heading_of(name)}"
        yield prose(node["description"])
        fields = node["properties"].items()
        yield table(
            ["field", "type", "meaning"],
            ([f"`{key}`", type_of(field), prose(field["description"])] for key, field in fields),
        )


def main(matrix: str, folder: str) -> None:
    told = json.loads(subprocess.check_output([matrix, "help", "--json"]))
    pages = {
        "commands": page("Commands", "the program's help", commands_page(told["commands"])),
        "findings": page("Findings", "data/findings.yaml", findings_page(told["findings"])),
        "json": page("JSON fields", "data/schemas/output.json", json_page()),
    }
    for name, title, introduction in [
        (
            "matrix",
            "Keys of a matrix",
            "[The matrix file](../matrix-file.md) explains how these keys work together.",
        ),
        ("suite", "Keys of a suite", "[Suites](../suites.md) explains how to write one."),
        (
            "limits",
            "Limits of a package",
            "`inspect` and `diff` read these from `[tool.matrix]` in `pyproject.toml`, or from the file of "
            "`--config`.",
        ),
    ]:
        pages[name] = page(title, f"data/schemas/{name}.json", keys_page(f"{name}.json", introduction))
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, text in pages.items():
        Path(folder, f"{name}.md").write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
