"""A stand-in for GitHub's REST API on loopback: one issue and its comments, with paging and the size limit."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "the-workflow-token"
REPOSITORY = "lab/model"
ISSUE = f"/repos/{REPOSITORY}/issues/7"
BOT = {"login": "github-actions[bot]", "type": "Bot"}


def person(login):
    return {"login": login, "type": "User"}


class Api(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.issue = {"number": 7, "state": "open", "title": "It fails", "body": None, "user": person("reporter")}
        self.comments = []
        self.requests = []  # method and path
        self.faults = {}  # method -> the answers to give first: status, headers and message
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def reply(self, login, body, user=None):
        self.comments.append({"id": 100 + len(self.comments), "user": user or person(login), "body": body})
        return self.comments[-1]

    def ours(self):
        return [comment["body"] for comment in self.comments if comment["user"] == BOT]

    def writes(self):
        return [method for method, _ in self.requests if method != "GET"]

    def answer(self, method, url, body):
        path, query = url.path, {key: int(values[0]) for key, values in parse_qs(url.query).items()}
        if self.faults.get(method):
            status, headers, message = self.faults[method].pop(0)
            return status, headers, {"message": message}
        if body and len(body["body"]) > 65_536:
            return 422, {}, {"message": "Validation Failed"}
        if (method, path) == ("GET", ISSUE):
            return 200, {}, self.issue
        if (method, path) == ("GET", f"{ISSUE}/comments"):
            size, page = min(query.get("per_page", 30), 100), query.get("page", 1)
            following = f'<{self.address}{path}?per_page={size}&page={page + 1}>; rel="next"'
            headers = {"Link": following} if page * size < len(self.comments) else {}
            return 200, headers, self.comments[(page - 1) * size : page * size]
        if (method, path) == ("POST", f"{ISSUE}/comments"):
            return 201, {}, self.reply(None, body["body"], BOT)
        if method == "PATCH" and (found := re.fullmatch(rf"/repos/{REPOSITORY}/issues/comments/(\d+)", path)):
            comment = next(each for each in self.comments if each["id"] == int(found[1]))
            comment.update(body)
            return 200, {}, comment
        return 404, {}, {"message": "Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        self.server.requests.append((self.command, url.path))
        status, headers, body = 401, {}, {"message": "Bad credentials"}
        if self.headers["Authorization"] == f"Bearer {TOKEN}" and self.headers["X-GitHub-Api-Version"]:
            status, headers, body = self.server.answer(self.command, url, data and json.loads(data))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST = do_PATCH = handle_any

    def log_message(self, *args):
        pass
