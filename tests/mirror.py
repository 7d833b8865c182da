"""A download server on loopback that can misbehave."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Mirror(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.files = {}  # path -> bytes
        self.ranges = []  # (path, first byte) of each request for a range
        self.break_after = None  # bytes sent before each connection drops
        self.good_transfers = None  # after this many, only error pages
        self.honours_ranges = True
        self.content_type = "application/octet-stream"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, start = self.server, 0
        if self.path not in server.files:
            return self.send_error(404)
        if "Range" in self.headers:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            server.ranges.append((self.path, start))
            if server.good_transfers is not None and len(server.ranges) > server.good_transfers:
                return self.send_error(503)
        partial = start and server.honours_ranges
        body = server.files[self.path][start if partial else 0 :]
        self.send_response(206 if partial else 200)
        self.send_header("Content-Type", server.content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body[: server.break_after])
        return None

    def log_message(self, *_):
        pass
