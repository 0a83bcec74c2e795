"""A loopback server with the subset of the Hub's HTTP API that its client needs to push and load."""

import base64
import hashlib
import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import yaml
from huggingface_hub import ModelCard

TOKEN = "hf_" + "madeup" * 6
_NAME = r"(?P<name>[\w.-]+/[\w.-]+?)"
_API, _WEB = rf"/api/(?P<kind>model|dataset|space)s/{_NAME}", rf"/(?:(?P<kind>dataset|space)s/)?{_NAME}"
_LFS_SUFFIXES = (".safetensors", ".parquet", ".mp4")


@dataclass
class MockRepo:
    private: bool
    sdk: str | None = None
    files: dict = field(default_factory=lambda: {".gitattributes": b""})
    commits: int = 0

    @property
    def sha(self):
        return hashlib.sha1(str(self.commits).encode() + b"".join(self.files.values())).hexdigest()


@dataclass
class MockHub:
    """Server state. `received` lists each request's path and body. A path containing `failing` fails once."""

    url: str = ""
    repos: dict = field(default_factory=dict)
    blobs: dict = field(default_factory=dict)
    received: list = field(default_factory=list)
    failing: str | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    def wait_until_idle(self):
        """Wait for in-flight requests, which may outlive a killed client."""
        time.sleep(0.1)
        with self.lock:
            pass


def _compute_oid(name, content):
    if name.endswith(_LFS_SUFFIXES):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class _HubRequestHandler(BaseHTTPRequestHandler):
    def handle_request(self):
        self.hub, url = self.server.hub, urlsplit(self.path)
        self.body, self.query = self.rfile.read(int(self.headers.get("Content-Length", 0))), url.query
        if len(self.body) < int(self.headers.get("Content-Length", 0)):  # The client was killed.
            return None
        self.hub.received.append((url.path, self.body))
        self.is_owner = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if self.hub.failing and self.hub.failing in url.path:
            self.hub.failing = None
            return self.send_reply({"error": "Injected failure"}, 400)
        if self.command == "POST" and not self.is_owner and "paths-info" not in url.path:
            return self.send_reply({"error": "Invalid credentials"}, 401)
        for pattern, action in _ROUTES:
            if match := re.fullmatch(pattern, unquote(url.path)):
                parts = match.groupdict()
                if "name" in parts:
                    self.name = parts.pop("name")
                    self.repo = self.hub.repos.get((parts.pop("kind") or "model", self.name))
                    if self.repo is None or (self.repo.private and not self.is_owner):
                        return self.send_not_found("RepoNotFound")
                with self.hub.lock:
                    return action(self, **parts)
        return self.send_not_found("EntryNotFound")

    do_GET = do_HEAD = do_POST = do_PUT = handle_request

    def log_message(self, *arguments):
        pass

    def send_reply(self, content, status=200, headers=()):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        with suppress(ConnectionError):
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

    def send_not_found(self, code):
        self.send_reply({"error": code}, 404, {"X-Error-Code": code})

    def create_repo(self):
        request = json.loads(self.body)
        repo_type, name = request.get("type", "model"), f"{request['organization']}/{request['name']}"
        status = 409 if (repo_type, name) in self.hub.repos else 200
        self.hub.repos.setdefault(
            (repo_type, name), MockRepo(request.get("visibility") == "private", request.get("sdk"))
        )
        self.send_reply(
            {"url": f"{self.hub.url}/{'' if repo_type == 'model' else f'{repo_type}s/'}{name}"}, status
        )

    def validate_card(self):
        yaml.safe_load(json.loads(self.body)["content"].split("---\n")[1])
        self.send_reply({})

    def get_upload_modes(self):
        names, repo_files = [file["path"] for file in json.loads(self.body)["files"]], self.repo.files
        modes = [
            {
                "path": name,
                "uploadMode": "lfs" if name.endswith(_LFS_SUFFIXES) else "regular",
                "shouldIgnore": False,
            }
            | ({"oid": _compute_oid(name, repo_files[name])} if name in repo_files else {})
            for name in names
        ]
        self.send_reply({"files": modes})

    def handle_lfs_batch(self):
        objects = json.loads(self.body)["objects"]
        for entry in objects:
            if entry["oid"] not in self.hub.blobs:
                entry["actions"] = {"upload": {"href": f"{self.hub.url}/blobs/{entry['oid']}"}}
        self.send_reply({"transfer": "basic", "objects": objects})

    def upload_blob(self, oid):
        assert hashlib.sha256(self.body).hexdigest() == oid
        self.hub.blobs[oid] = self.body
        self.send_reply(b"")

    def create_commit(self):
        for line in map(json.loads, self.body.splitlines()):
            key, value = line["key"], line["value"]
            if key == "file":
                self.repo.files[value["path"]] = base64.b64decode(value["content"])
            elif key == "lfsFile":
                self.repo.files[value["path"]] = self.hub.blobs[value["oid"]]
            elif key == "deletedFile":
                del self.repo.files[value["path"]]
        self.repo.commits += 1
        sha = self.repo.sha
        self.send_reply({"commitUrl": f"{self.hub.url}/{self.name}/commit/{sha}", "commitOid": sha})

    def get_repo_info(self):
        siblings = [{"rfilename": name} for name in self.repo.files]
        self.send_reply(
            {"id": self.name, "sha": self.repo.sha, "private": self.repo.private, "siblings": siblings}
        )

    def list_entries(self):
        files = self.repo.files
        directories = {name[: slash.start()] for name in files for slash in re.finditer("/", name)}
        return [{"type": "directory", "path": name, "oid": "0" * 40} for name in sorted(directories)] + [
            {"type": "file", "path": name, "size": len(content), "oid": _compute_oid(name, content)}
            for name, content in files.items()
        ]

    def list_tree(self, path):
        prefix, is_recursive = f"{path}/" if path else "", "recursive=true" in self.query.lower()
        descendants = [entry for entry in self.list_entries() if entry["path"].startswith(prefix)]
        if not descendants:
            return self.send_not_found("EntryNotFound")
        return self.send_reply(
            [entry for entry in descendants if is_recursive or "/" not in entry["path"][len(prefix) :]]
        )

    def get_paths_info(self):
        requested_paths = parse_qs(self.body.decode())["paths"]
        self.send_reply([entry for entry in self.list_entries() if entry["path"] in requested_paths])

    def download_file(self, path):
        if (content := self.repo.files.get(path)) is None:
            return self.send_not_found("EntryNotFound")
        headers = {"X-Repo-Commit": self.repo.sha, "ETag": f'"{_compute_oid(path, content)}"'}
        if byte_range := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            return self.send_reply(
                content[int(byte_range[1]) : int(byte_range[2] or len(content)) + 1], 206, headers
            )
        return self.send_reply(content, headers=headers)


_ROUTES = [
    ("/api/repos/create", _HubRequestHandler.create_repo),
    ("/api/validate-yaml", _HubRequestHandler.validate_card),
    (r"/blobs/(?P<oid>\w+)", _HubRequestHandler.upload_blob),
    (f"{_API}/preupload/main", _HubRequestHandler.get_upload_modes),
    (f"{_API}/commit/main", _HubRequestHandler.create_commit),
    (rf"{_API}/tree/\w+(?:/(?P<path>.*))?", _HubRequestHandler.list_tree),
    (rf"{_API}/paths-info/\w+", _HubRequestHandler.get_paths_info),
    (rf"{_API}(?:/revision/\w+)?", _HubRequestHandler.get_repo_info),
    (rf"{_WEB}\.git/info/lfs/objects/batch", _HubRequestHandler.handle_lfs_batch),
    (rf"{_WEB}/resolve/\w+/(?P<path>.+)", _HubRequestHandler.download_file),
]


@contextmanager
def serve_mock_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), _HubRequestHandler) as server:
        server.hub = MockHub(f"http://127.0.0.1:{server.server_port}")
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server.hub
        finally:
            server.shutdown()
            thread.join()


def read_card(hub, name, repo_type="model"):
    return ModelCard(hub.repos[repo_type, name].files["README.md"].decode())


def extract_code_block(card, language):
    return re.search(f"```{language}\n(.*?)```", card.text, re.S)[1]
