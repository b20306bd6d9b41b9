"""Serves a folder on loopback. Prints its URL, then a line for each request.

The first part of a path says how downloads of archives misbehave: ok, cut (once, half-way),
busy (429, twice), corrupt, gone (404), slow (stops half-way) or down (cut, and then 404).
With `unlisted`, folders have no index.
"""

import os
import sys
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

root = Path(sys.argv[1])
requests: Counter[str] = Counter()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        _, mode, name = self.path.split("/", 2)
        file = root / name
        start = int(self.headers.get("Range", "bytes=0-")[len("bytes=") : -1])
        os.write(1, f"{self.path} from {start}\n".encode())  # in one piece, as other threads write too
        requests[self.path] += 1
        if file.is_dir() and mode != "unlisted":
            content = "".join(f"<a href='{each.name}'>{each.name}</a>" for each in file.iterdir()).encode()
        elif file.is_file():
            content = file.read_bytes()
        else:
            return self.send_error(404)
        fault = mode if file.suffix in (".xz", ".tgz") else "ok"
        if fault == "gone" or (fault == "down" and start > 0):
            return self.send_error(404)
        if fault == "busy" and requests[self.path] <= 2:
            return self.send_error(429)
        if fault == "corrupt":
            content = content[:-1] + b"?"
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        partial = fault == "slow" or (fault in ("cut", "down") and start == 0)
        self.wfile.write(content[start : len(content) // 2 if partial else None])
        if fault == "slow":
            time.sleep(60)

    def log_message(self, *_: object) -> None:
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
