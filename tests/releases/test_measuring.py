"""The maintainer's command, against an index on loopback whose wheels are tiny."""

import io
import json
import random
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tomli

from tools.measure_releases.refresh import Options, refresh

PLAN = {"torch": {"since": "7.0", "read": "torch", "needs": [{"when": "", "cuda": "12.1", "bundled": True}]}}


def wheel(version, cuda, cudnn):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("torch/__init__.py", "")
        archive.writestr("torch/_C.cpython-311-x86_64-linux-gnu.so", "")
        archive.writestr("torch/version.py", f"__version__ = '{version}'\ncuda = '{cuda}'\n")
        archive.writestr("torch/unread.bin", random.Random(0).randbytes(20_000))
        asks = [f"nvidia-cudnn-cu12=={cudnn}; platform_system == 'Linux'", "colorama", "numpy~=1.26.0"]
        header = f"Name: torch\nVersion: {version}\n" + "".join(f"Requires-Dist: {ask}\n" for ask in asks)
        archive.writestr(f"torch-{version}.dist-info/METADATA", header)
    return f"torch-{version}-cp311-cp311-manylinux_2_28_x86_64.whl", data.getvalue()


WHEELS = dict(
    [
        wheel("6.0.0", "11.8", "8.7.0.84"),
        wheel("7.0.0", "12.4", "9.1.0.70"),
        wheel("7.0.1", "12.4", "9.1.0.70"),
        wheel("7.0.2", "12.6", "9.5.1.17"),
        wheel("7.1.0rc1", "12.8", "9.5.1.17"),
    ]
)


class Index(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        if self.path == "/torch/":
            files = [
                {"filename": name, "url": f"../{name}", "size": len(data), "upload-time": "2030-01-02T00:00:00Z"}
                for name, data in WHEELS.items()
            ]
            self.reply(200, json.dumps({"files": files}).encode())
        elif name in WHEELS:
            start, end = map(int, re.findall(r"\d+", self.headers["Range"]))
            self.reply(206, WHEELS[name][start : end + 1])
        else:
            self.reply(404, b"")

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def builds(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Index)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def builds(**options):
        text, failures = refresh(PLAN, "torch", Options(f"http://127.0.0.1:{server.server_port}", tmp_path, **options))
        assert failures == 0
        return tomli.loads(text)["torch"][0]["builds"]

    yield builds
    server.shutdown()
    server.server_close()


def test_reads_the_wheels_where_needs_change_and_outranks_documentation(builds):
    first, second = builds()
    assert first == {
        "versions": "7.0.0 7.0.1",
        "os": "linux",
        "released": "2030-01 2030-01",
        "measured": "7.0.0",
        "python": ">=3.11,<=3.11",
        "glibc": "2.28",
        "cuda": "12.4",
        "cudnn": "9.1.0",
        "bundled": True,
        "requires": "numpy<1.27 nvidia-cudnn-cu12==9.1.0.70",
        "variant": "cu124",
    }
    assert (second["measured"], second["variant"], second["cudnn"]) == ("7.0.2", "cu126", "9.5.1")


def test_every_wheel_on_request(builds):
    assert builds(every=True)[0]["measured"] == "7.0.0 7.0.1"


def test_without_reading_records_are_documented(builds):
    assert [(build["cuda"], "measured" in build) for build in builds(systems=())] == [("12.1", False)] * 2


def test_a_second_run_keeps_earlier_readings(builds):
    assert builds() == builds(systems=())
