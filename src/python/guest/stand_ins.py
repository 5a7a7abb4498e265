"""Answers HTTP in place of other hosts, from a probe's routes and its scripted model."""

from __future__ import annotations

import json
import mimetypes
import os
import re
import shutil
import socket
import socketserver
import ssl
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler
from typing import Any, Callable

import model_formats

TLS_HANDSHAKE = b"\x16"
DATE = "Sat, 01 Jan 2000 00:00:00 GMT"
FOREVER = 1 << 30


def is_match(pattern: str, text: str) -> bool:
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text, re.DOTALL) is not None


class Script:
    """What is to be answered, and how far each list of replies has got."""

    def __init__(self, settings: dict[str, Any], note: Callable[[object], None]) -> None:
        self.routes, self.model = settings["routes"], settings["model"]
        self.note = note
        self.lock = threading.Lock()
        self.used = [0] * len(self.routes)
        self.model_turns = 0

    def from_routes(self, method: str, origin: str, path: str, query: str) -> dict[str, Any] | None:
        for number, route in enumerate(self.routes):
            target = f"{path}?{query}" if "?" in route["path"] else path
            if route["origin"] == origin and route["method"] in (None, method) and is_match(route["path"], target):
                self.used[number] += 1
                return dict(route["replies"][min(self.used[number], len(route["replies"])) - 1])
        return None

    def from_model(self, path: str, body: str) -> dict[str, Any] | None:
        wire = model_formats.for_path(path)
        if wire is None or self.model is None:
            return None
        replies, turn = self.model["replies"], self.model_turns
        # An error goes on, since clients try again by themselves.
        if turn >= len(replies) and not self.model.get("repeat") and "status" not in replies[-1]:
            return None
        self.model_turns += 1
        reply = replies[turn % len(replies) if self.model.get("repeat") else min(turn, len(replies) - 1)]
        return model_formats.answer(wire, reply, body, turn + 1)

    def answer(self, request: dict[str, Any], origin: str) -> dict[str, Any]:
        with self.lock:
            reply = self.from_routes(request["method"], origin, request["path"], request["query"])
            if reply is None and self.model is not None:
                # Not noted, so that a request's place in the list does not depend on the client's release.
                aside = model_formats.answer_to_housekeeping(request["host"], request["path"], request["query"])
                if aside is not None:
                    return {"json": aside}
            if reply is None and request["method"] == "POST":
                reply = self.from_model(request["path"], request["body"])
            self.note({"request": {**request, "matched": reply is not None}})
        # A status that no client tries again.
        absent: dict[str, Any] = {"status": 404, "json": {"error": {"message": "the probe has no reply for this"}}}
        if "/resolve/" in request["path"]:
            # Hugging Face's client then goes on without a file that a model need not have.
            absent["headers"] = {"X-Error-Code": "EntryNotFound"}
        return absent if reply is None else reply


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def __getattr__(self, name: str) -> Any:
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)

    def log_message(self, *_arguments: Any) -> None:
        pass

    def read_body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while True:
            size = int(self.rfile.readline().split(b";")[0], 16)
            chunks.append(self.rfile.read(size + 2)[:size])
            if size == 0:
                return b"".join(chunks)

    def answer(self) -> None:
        path, _, query = self.path.partition("?")
        host = re.sub(r":\d+$", "", self.headers.get("Host", "localhost")).lower()
        request = {
            "method": self.command,
            "host": host,
            "path": path,
            "query": query,
            "headers": {name.lower(): value for name, value in self.headers.items()},
            "body": self.read_body().decode("utf-8", "replace"),
        }
        scheme = "https" if isinstance(self.connection, ssl.SSLSocket) else "http"
        name = "localhost" if host in ("127.0.0.1", "0.0.0.0") else host
        reply = self.server.script.answer(request, f"{scheme}://{name}:{self.server.port}")
        if "stream" in reply:
            self.send_stream(reply)
        elif "file" in reply:
            self.send_file(reply)
        elif not self.is_cut_off(reply):
            self.send_whole(reply)

    def is_cut_off(self, reply: dict[str, Any]) -> bool:
        stall = reply.get("stall", 0)
        time.sleep(FOREVER if stall is True else stall)
        self.close_connection = self.close_connection or bool(reply.get("drop"))
        return bool(reply.get("drop"))

    def send_head(self, reply: dict[str, Any], usual: dict[str, str]) -> None:
        self.send_response_only(reply.get("status", 200))
        own = reply.get("headers", {})
        named = {name.lower() for name in own}
        kept = {name: value for name, value in {"Date": DATE, **usual}.items() if name.lower() not in named}
        for name, value in {**kept, **own}.items():
            self.send_header(name, value)
        self.end_headers()

    def send_whole(self, reply: dict[str, Any]) -> None:
        kind, text = "text/plain; charset=utf-8", reply.get("text", "")
        if "json" in reply:
            kind, text = "application/json", json.dumps(reply["json"])
        has_body = reply.get("status") not in (204, 304)
        body = text.encode() if has_body else b""
        self.send_head(reply, {"Content-Type": kind, "Content-Length": str(len(body))} if has_body else {})
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_file(self, reply: dict[str, Any]) -> None:
        kind = mimetypes.guess_type(self.path.partition("?")[0])
        name = kind[0] if kind[0] and not kind[1] else "application/octet-stream"
        self.send_head(reply, {"Content-Type": name, "Content-Length": str(os.path.getsize(reply["file"]))})
        if self.command != "HEAD":
            with open(reply["file"], "rb") as file:
                shutil.copyfileobj(file, self.wfile)

    def send_stream(self, reply: dict[str, Any]) -> None:
        are_events = any(piece.startswith(("data:", "event:")) for piece in reply["stream"])
        kind = "text/event-stream" if are_events else "text/plain"
        self.send_head(reply, {"Content-Type": f"{kind}; charset=utf-8", "Transfer-Encoding": "chunked"})
        for piece in filter(None, reply["stream"]):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece.encode()), piece.encode()))
        if not self.is_cut_off(reply):
            self.wfile.write(b"0\r\n\r\n")


class Server(socketserver.ThreadingTCPServer):
    """Speaks TLS to a client that does, and plain HTTP to any other."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port: int, script: Script, tls: ssl.SSLContext) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.port, self.script, self.tls = port, script, tls

    def finish_request(self, request: Any, client_address: Any) -> None:
        if request.recv(1, socket.MSG_PEEK) != TLS_HANDSHAKE:
            Handler(request, client_address, self)
            return
        with self.tls.wrap_socket(request, server_side=True) as secured:
            Handler(secured, client_address, self)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client may hang up at any point."""


def name_in(query: bytes) -> str:
    labels, at = [], 12
    while at < len(query) and query[at]:
        labels.append(query[at + 1 : at + 1 + query[at]].decode("ascii", "replace"))
        at += 1 + query[at]
    return ".".join(labels).lower()


def refuse_other_hosts(resolver: socket.socket, note: Callable[[object], None]) -> None:
    """The hosts with a stand-in are in /etc/hosts. Any other is noted, and fails as with no network."""
    asked = set()
    while True:
        query, client = resolver.recvfrom(512)
        name = name_in(query)
        if name not in asked and "." in name and not name.endswith(".arpa"):
            asked.add(name)
            note({"unknown_host": name})
        server_failure = struct.pack(">H", 0x8182)
        resolver.sendto(query[:2] + server_failure + query[4:], client)


def start(settings: dict[str, Any], certificate: str, note: Callable[[object], None]) -> None:
    script, tls = Script(settings, note), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    for port in settings["listeners"]:
        threading.Thread(target=Server(port, script, tls).serve_forever, daemon=True).start()
    resolver = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    resolver.bind(("127.0.0.1", 53))
    threading.Thread(target=refuse_other_hosts, args=(resolver, note), daemon=True).start()
