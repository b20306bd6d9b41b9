"""Writes OCI layouts, entry by entry."""

import gzip
import hashlib
import io
import json
import tarfile
from pathlib import Path
from typing import Any

from small_stack import SITE

WORK = f"/opt/env/{SITE}/app/work"
SETTINGS = {"User": "1234", "Env": ["A=b"], "Cmd": [WORK], "Labels": {"café": "<&>"}}
Entry = tuple[tarfile.TarInfo, bytes]


def entry(name: str, content: bytes = b"", **fields: Any) -> Entry:
    header = tarfile.TarInfo(name)
    for field, value in ({"size": len(content), "mode": 0o755, "mtime": 1e9} | fields).items():
        setattr(header, field, value)
    return header, content


def noise(size: int) -> bytes:
    return hashlib.shake_128(str(size).encode()).digest(size)


def tar_of(entries: list[Entry]) -> bytes:
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for header, content in entries:
            tar.addfile(header, io.BytesIO(content))
    return stream.getvalue()


def write_layout(folder: Path, layers: list[list[Entry]], steps: list[str] | None = None) -> Path:
    (folder / "blobs/sha256").mkdir(parents=True)

    def blob(kind: str, content: bytes) -> dict[str, Any]:
        digest = hashlib.sha256(content).hexdigest()
        (folder / "blobs/sha256" / digest).write_bytes(content)
        return {
            "mediaType": f"application/vnd.oci.image.{kind}",
            "digest": f"sha256:{digest}",
            "size": len(content),
        }

    tars = [tar_of(layer) for layer in layers]
    config = {"architecture": "amd64", "os": "linux", "config": SETTINGS}
    config["rootfs"] = {
        "type": "layers",
        "diff_ids": [f"sha256:{hashlib.sha256(t).hexdigest()}" for t in tars],
    }
    config["history"] = [{"created_by": step} for step in steps or ["RUN make"] * len(layers)]
    manifest = {"schemaVersion": 2, "config": blob("config.v1+json", json.dumps(config).encode())}
    manifest["layers"] = [blob("layer.v1.tar+gzip", gzip.compress(tar, 1, mtime=0)) for tar in tars]
    named = blob("manifest.v1+json", json.dumps(manifest).encode())
    named["annotations"] = {"org.opencontainers.image.ref.name": "v1"}
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [named]}))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return folder


def packages_of(environment: Path) -> list[Entry]:
    files = sorted((environment / SITE).glob("*/*"))
    return [entry(f"opt/env/{file.relative_to(environment)}", file.read_bytes()) for file in files]
