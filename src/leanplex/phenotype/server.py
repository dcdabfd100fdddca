"""Serve one page to this computer alone."""

import json
import secrets
import signal
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any

from leanplex.errors import InputError

LOOPBACK = "127.0.0.1"
MOST_REQUEST_BYTES = 2**16
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:"
)
CONTENT = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
# The page calls these by name, with JSON arguments. The server stops once `finish` has succeeded.
Actions = Mapping[str, Callable[..., Any]]


def serve(page: str, actions: Actions, port: int, announce: Callable[[str], object]) -> None:
    """Return when the page has finished, or on Ctrl-C or a request to terminate."""
    try:
        server = Server(page, actions, port)
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} cannot be used: {error}. Choose another --port.") from None
    in_charge = threading.current_thread() is threading.main_thread()
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler) if in_charge else None
    try:
        with server, suppress(KeyboardInterrupt):
            announce(f"http://{LOOPBACK}:{server.server_port}/{server.token}/")
            server.serve_forever(poll_interval=0.05)
    finally:
        if earlier is not None:
            signal.signal(signal.SIGTERM, earlier)
        with server.turn:
            server.actions = {}


class Server(ThreadingHTTPServer):
    def __init__(self, page: str, actions: Actions, port: int) -> None:
        super().__init__((LOOPBACK, port), Handler)
        self.actions, self.token, self.turn = actions, secrets.token_urlsafe(24), threading.Lock()
        shared = ("phenotype_page.css", "phenotype_page.js", f"{page}.js")
        self.files = {"": f"{page}.html", **{name: name for name in shared}}


class Handler(BaseHTTPRequestHandler):
    server: Server

    def wanted(self) -> str | None:
        """What follows the token, if the request has it and names this computer as its host."""
        token, slash, name = self.path.removeprefix("/").partition("/")
        local = self.headers.get("Host", "").partition(":")[0] in (LOOPBACK, "localhost")
        valid = secrets.compare_digest(token.encode(), self.server.token.encode())
        return name if local and valid and slash else None

    def do_GET(self) -> None:
        name = self.wanted()
        if name is None or name not in self.server.files:
            return self.refuse()
        file = files("leanplex.report") / "templates" / self.server.files[name]
        return self.reply(HTTPStatus.OK, CONTENT[file.name.rpartition(".")[2]], file.read_bytes())

    def do_POST(self) -> None:
        name, length = self.wanted(), self.headers.get("Content-Length", "")
        if name is None or not length.isdecimal() or int(length) > MOST_REQUEST_BYTES:
            return self.refuse()
        body = self.rfile.read(int(length))
        try:
            with self.server.turn:
                status, content = HTTPStatus.OK, self.server.actions[name](**json.loads(body))
        except InputError as error:
            status, content = HTTPStatus.BAD_REQUEST, {"error": str(error)}
        except OSError as error:
            status, content = HTTPStatus.INSUFFICIENT_STORAGE, {"error": f"Not saved: {error}"}
        except (LookupError, TypeError, ValueError) as error:
            status, content = HTTPStatus.BAD_REQUEST, {"error": f"Not understood: {error!r}"}
        self.reply(status, "application/json", json.dumps(content).encode())
        if name == "finish" and status == HTTPStatus.OK:
            self.server.shutdown()
        return None

    def refuse(self) -> None:
        self.reply(HTTPStatus.FORBIDDEN, "text/plain", b"Open the address that Leanplex printed.")

    def reply(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", f"{POLICY}; frame-ancestors 'none'")
        self.send_header("Cache-Control", "no-store")
        self.send_header("Referrer-Policy", "no-referrer")
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Say nothing: every line would hold the token."""
