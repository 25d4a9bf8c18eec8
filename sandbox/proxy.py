"""Proxies on loopback that make a sandbox server distant, or sick in a chosen way."""

import asyncio
import json
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import yaml

LOOPBACK = "127.0.0.1"
NOT_PASSED_ON = {"accept-encoding", "connection", "content-length", "host", "keep-alive", "transfer-encoding"}
QUESTIONS = ("/auth/tokens", "accessreviews", "dryRun=", "git-upload-pack")  # posts that change nothing


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    body: bytes

    @property
    def writes(self) -> bool:
        return self.method != "GET" and not any(question in self.path for question in QUESTIONS)


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    missing: int = 0  # bytes that are promised and never sent


# Given a call and a function that forwards it, a fault gives the reply, or None to hang up.
Fault = Callable[[Call, Callable[[], Reply]], Reply | None]


def healthy(call: Call, forward: Callable[[], Reply]) -> Reply:
    return forward()


@contextmanager
def delaying(upstream_port: int, seconds: float) -> Iterator[int]:
    """The port of a plain TCP relay, which makes each round trip `seconds` longer. TLS passes through."""

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
        with closing(writer), suppress(OSError):
            while chunk := await reader.read(2**20):
                # Scheduled, not slept for, so that the pieces of one message share one delay.
                loop.call_later(delay, writer.write, chunk) if delay else writer.write(chunk)
            await asyncio.sleep(delay)

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, upstream_port)
            await asyncio.gather(carry(reader, far_writer, seconds), carry(far_reader, writer, 0))

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        loop = runner.get_loop()
        with closing(runner.run(asyncio.start_server(relay, LOOPBACK, 0))) as server:
            thread = threading.Thread(target=loop.run_forever, daemon=True)
            thread.start()
            try:
                yield server.sockets[0].getsockname()[1]
            finally:
                loop.call_soon_threadsafe(loop.stop)
                thread.join()


class Proxy:
    """Speaks HTTP before any number of servers, and puts each call through its `fault`."""

    def __init__(self) -> None:
        self.fault: Fault = healthy
        self.calls: list[Call] = []
        self.closed = threading.Event()
        self._servers: list[_Server] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.closed.set()
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def before(self, url: str, tls: ssl.SSLContext | None = None) -> str:
        """The plain HTTP address that leads to `url`. Replies name it too, so catalogs lead back here."""
        parts = urlsplit(url)
        if parts.hostname != LOOPBACK or not parts.port:
            raise ValueError(f"The proxy stands only before a port of {LOOPBACK}.")
        server = _Server(self, parts.port, tls)
        self._servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return f"http://{LOOPBACK}:{server.server_port}{parts.path}"

    def kubeconfig(self, source: Path) -> str:
        """The text of a sandbox cluster's kubeconfig, led through the proxy."""
        config = yaml.safe_load(source.read_text())
        entry = config["clusters"][0]
        tls = ssl.create_default_context(cafile=source.with_name("apiserver.crt"))
        entry["cluster"] = {"server": self.before(entry["cluster"]["server"], tls)}
        return json.dumps(config)

    def clouds_yaml(self, source: Path, *ports: int) -> str:
        """The text of a sandbox cloud's clouds.yaml, with the services on `ports` led through the proxy."""
        for port in ports:
            self.before(f"http://{LOOPBACK}:{port}")
        return self.readdressed(source.read_bytes()).decode()

    def readdressed(self, text: bytes) -> bytes:
        for server in self._servers:
            theirs, ours = (f"//{LOOPBACK}:{port}".encode() for port in (server.upstream, server.server_port))
            text = text.replace(theirs, ours)
        return text


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, proxy: Proxy, upstream: int, tls: ssl.SSLContext | None) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.proxy, self.upstream, self.tls = proxy, upstream, tls

    def connect(self) -> HTTPConnection:
        if self.tls:
            return HTTPSConnection(LOOPBACK, self.upstream, timeout=300, context=self.tls)
        return HTTPConnection(LOOPBACK, self.upstream, timeout=300)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        # Tests kill clients and servers in mid-call. The other side then sees the connection close.
        with closing(self.server.connect()) as self.upstream, suppress(OSError, HTTPException):
            super().handle()

    def relay(self) -> None:
        proxy = self.server.proxy
        call = Call(self.command, self.path, body_of(self))
        if "watch=" in call.path:
            return self._stream(self._open(call))
        proxy.calls.append(call)
        reply = proxy.fault(call, partial(self._forward, call))
        if reply:
            self._begin(reply, {"Content-Length": str(len(reply.body) + reply.missing)})
            self.wfile.write(reply.body)
        if not reply or reply.missing:
            self.connection.shutdown(socket.SHUT_RDWR)
        return None

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def _open(self, call: Call) -> HTTPResponse:
        send = partial(
            self.upstream.request, call.method, call.path, call.body or None, _passed_on(self.headers)
        )
        try:
            send()
            return self.upstream.getresponse()
        except ConnectionError:  # the server had closed the idle connection
            self.upstream.close()
            send()
            return self.upstream.getresponse()

    def _forward(self, call: Call) -> Reply:
        response = self._open(call)
        body = self.server.proxy.readdressed(response.read())
        return Reply(response.status, body, _passed_on(response.headers))

    def _stream(self, response: HTTPResponse) -> None:
        self._begin(Reply(response.status, headers=_passed_on(response.headers)), {"Connection": "close"})
        while (chunk := response.read1()) and not self.server.proxy.closed.is_set():
            self.wfile.write(chunk)

    def _begin(self, reply: Reply, framing: dict[str, str]) -> None:
        self.send_response_only(reply.status)
        for name, value in (reply.headers | framing).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


def body_of(request: BaseHTTPRequestHandler) -> bytes:
    if "Transfer-Encoding" not in request.headers:
        return request.rfile.read(int(request.headers.get("Content-Length", 0)))
    body = b""
    while size := int(request.rfile.readline(), 16):
        body += request.rfile.read(size + 2)[:-2]
    request.rfile.readline()
    return body


def _passed_on(headers: Any) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in NOT_PASSED_ON}


# Faults


def answers(status: int, body: object, **headers: str) -> Fault:
    """Answer in the server's place: text as an HTML page, anything else as JSON."""
    kind, text = ("text/html", body) if isinstance(body, str) else ("application/json", json.dumps(body))
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda call, forward: Reply(status, text.encode(), {"Content-Type": kind, **named})


def lags(seconds: float) -> Fault:
    def lag(call: Call, forward: Callable[[], Reply]) -> Reply:
        time.sleep(seconds)
        return forward()

    return lag


def hangs(until: threading.Event) -> Fault:
    def hang(call: Call, forward: Callable[[], Reply]) -> None:
        until.wait()

    return hang


def drops_the_reply(call: Call, forward: Callable[[], Reply]) -> None:
    forward()


def cuts_the_reply(call: Call, forward: Callable[[], Reply]) -> Reply:
    reply = forward()
    half = len(reply.body) // 2
    return replace(reply, body=reply.body[:half], missing=len(reply.body) - half)


def shortens_lists(share: float) -> Fault:
    """Well-formed replies whose collections hold only this share of their objects."""

    def shortened(value: Any) -> Any:
        is_collection = isinstance(value, list) and all(isinstance(item, dict) for item in value)
        return value[: int(len(value) * share)] if is_collection else value

    def shorten(call: Call, forward: Callable[[], Reply]) -> Reply:
        reply = forward()
        if reply.headers.get("Content-Type", "").startswith("application/x-git-"):
            return reply if call.writes else replace(reply, body=_fewer_refs(reply.body, share))
        if call.method != "GET" or reply.status != 200:
            return reply
        body = json.loads(reply.body)
        if isinstance(body, dict):
            body = {name: shortened(value) for name, value in body.items()}
        return replace(reply, body=json.dumps(shortened(body)).encode())

    return shorten


def _fewer_refs(body: bytes, share: float) -> bytes:
    """Git's lines each start with their length, in four hex digits. The lengths 0 to 3 are separators."""
    lines, stream = [], BytesIO(body)
    while length := stream.read(4):
        lines.append(length + stream.read(max(int(length, 16) - 4, 0)))
    refs = [line for line in lines if line[44:].startswith((b" refs/", b" HEAD"))]
    return b"".join(line for line in lines if line not in refs[int(len(refs) * share) :])


def only(concerned: Callable[[Call], object], fault: Fault) -> Fault:
    return lambda call, forward: fault(call, forward) if concerned(call) else forward()
