"""Stands in for your service: turns a title into the last part of a URL."""

import json
import re
import unicodedata
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def slug(title: str, max_length: int) -> str:
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", plain.lower()))[:max_length].rstrip("-")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"result": {"slug": slug(**request)}}).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 8731), Handler).serve_forever()
