"""Serve the built page to this machine only."""

from __future__ import annotations

import argparse
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class _Handler(SimpleHTTPRequestHandler):
    # A browser refuses a module of another type, and Windows takes these from its registry.
    extensions_map = {  # noqa: RUF012
        ".js": "text/javascript",
        ".mjs": "text/javascript",
        ".wasm": "application/wasm",
        ".log": "text/plain; charset=utf-8",
    }

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")
        super().end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Quiet."""


def server(folder: Path, port: int) -> ThreadingHTTPServer:
    return ThreadingHTTPServer(("127.0.0.1", port), partial(_Handler, directory=str(folder)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(__file__).parent / "dist", help="default: web/dist"
    )
    parser.add_argument("--port", type=int, default=8000, help="0 picks a free one (default: %(default)s)")
    args = parser.parse_args()
    if not (args.folder / "index.html").exists():
        raise SystemExit(f"{args.folder} holds no built page. First run: python web/build.py")
    try:
        running = server(args.folder, args.port)
    except (OSError, OverflowError) as error:
        raise SystemExit(f"Can't listen on port {args.port}: {error}. Choose another with --port.") from None
    print(f"Open http://127.0.0.1:{running.server_port}/ (Ctrl+C stops the server)", flush=True)
    with running, suppress(KeyboardInterrupt):
        running.serve_forever()


if __name__ == "__main__":
    main()
