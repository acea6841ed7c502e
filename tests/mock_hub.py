"""The parts of the Hugging Face Hub's HTTP API that uploading and downloading use, in memory and on loopback."""

import hashlib
import json
import os
import re
from base64 import b64decode
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

from tests.helpers import serving

TOKEN, READ_TOKEN, USER = "hf_may_write", "hf_may_read", "me"
_API = re.compile(r"/api/(model|dataset)s/([^/]+/[^/]+)(?:/(\w+).*)?")
_FILES = re.compile(r"/(?:(dataset)s/)?([^/]+/[^/]+?)(?:\.git/info/lfs/objects/batch|/resolve/[^/]+/(.+))")


@dataclass
class Repository:
    private: bool
    files: dict[str, bytes] = field(default_factory=lambda: {".gitattributes": b"*.parquet filter=lfs"})

    @property
    def commit(self):
        return hashlib.sha1(repr([(name, _oid(content)) for name, content in self.files.items()]).encode()).hexdigest()


def _oid(content):
    return hashlib.sha1(content).hexdigest()


@contextmanager
def mock_hub(home):
    """Yield the hub's `repositories` by kind and id, its `requests`, and the `environment` of a signed-in client."""
    hub = SimpleNamespace(repositories={}, blobs={}, requests=[])
    with serving(type("Handler", (_Handler,), {"hub": hub})) as hub.url:
        hub.environment = {name: value for name, value in os.environ.items() if not re.match("HF_|HUGGING", name)}
        hub.environment |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(home), "HF_TOKEN": TOKEN}
        hub.environment |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1"}
        yield hub


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.hub.requests.append((self.command, path := unquote(urlsplit(self.path).path)))
        status, content, headers = (*self.answer(path), {})[:3]
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), "Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_HEAD = do_POST = do_PUT = do_GET

    def log_message(self, *arguments):
        pass

    def answer(self, path):
        if path.startswith("/blobs/"):  # a signed address, which needs no token
            self.hub.blobs[hashlib.sha256(self.body).hexdigest()] = self.body
            return 200, {}
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in (TOKEN, READ_TOKEN):
            return 401, {"error": "Invalid credentials in Authorization header"}
        if self.command == "POST" and token != TOKEN:
            return 403, {"error": "You don't have the rights to write here"}
        if path == "/api/validate-yaml":
            return 200, {}
        if path == "/api/repos/create":
            return self.create(json.loads(self.body))
        api, files = _API.fullmatch(path), _FILES.fullmatch(path)
        kind, name, rest = (api or files).groups() if api or files else (None, None, None)
        if not (repository := self.hub.repositories.get((kind or "model", name))):
            return 404, {"error": "Repository not found"}, {"X-Error-Code": "RepoNotFound"}
        if api:
            return 200, self.about(repository, name, rest)
        if not rest:
            actions = {"actions": {"upload": {"href": f"{self.hub.url}/blobs/new"}}}
            objects = json.loads(self.body)["objects"]
            return 200, {"objects": [each | ({} if each["oid"] in self.hub.blobs else actions) for each in objects]}
        if (content := repository.files.get(rest)) is None:
            return 404, {}, {"X-Error-Code": "EntryNotFound"}
        return 200, content, {"X-Repo-Commit": repository.commit, "ETag": f'"{_oid(content)}"'}

    def create(self, request):
        kind, name = request.get("type", "model"), f"{request['organization'] or USER}/{request['name']}"
        status = 409 if (kind, name) in self.hub.repositories else 200
        is_private = request.get("private") or request.get("visibility") == "private"
        self.hub.repositories.setdefault((kind, name), Repository(bool(is_private)))
        return status, {"url": f"{self.hub.url}/{'datasets/' if kind == 'dataset' else ''}{name}"}

    def about(self, repository, name, action):
        files = repository.files
        if action == "tree":
            return [
                {"type": "file", "path": path, "size": len(files[path]), "oid": _oid(files[path])} for path in files
            ]
        if action == "preupload":
            paths = [each["path"] for each in json.loads(self.body)["files"]]
            modes = ["lfs" if path.endswith((".parquet", ".safetensors")) else "regular" for path in paths]
            pairs = zip(paths, modes, strict=True)
            return {"files": [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in pairs]}
        if action == "commit":
            for line in map(json.loads, self.body.splitlines()):
                key, value = line["key"], line["value"]
                if key == "deletedFile":
                    del files[value["path"]]
                elif key != "header":
                    files[value["path"]] = (
                        b64decode(value["content"]) if key == "file" else self.hub.blobs[value["oid"]]
                    )
            return {"commitUrl": f"{self.hub.url}/{name}/commit/{repository.commit}", "commitOid": repository.commit}
        siblings = [{"rfilename": path} for path in files]
        return {"id": name, "private": repository.private, "sha": repository.commit, "siblings": siblings}
