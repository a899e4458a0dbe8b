"""A stand-in for Acme's queue API, for docs/guides/tutorial.md. Run it as `python3 api.py [PORT]`."""

import json
import sys
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

Queue = dict[str, object]

queues: dict[str, Queue] = {}
ids_by_key: dict[str, str] = {}


class Api(BaseHTTPRequestHandler):
    def route(self, body: Queue) -> tuple[int, object]:
        if self.headers["Authorization"] != "Bearer sesame":
            return 401, {"error": "wrong token"}
        match self.command, self.path.split("/")[1:]:
            case "GET", ["queues"]:
                return 200, list(queues.values())
            case "POST", ["queues"]:
                fresh = uuid.uuid4().hex[:8]
                key = ids_by_key.setdefault(self.headers.get("Idempotency-Key", fresh), fresh)
                return 201, queues.setdefault(key, body | {"id": key, "ready": False})
            case _, ["queues", key] if key not in queues:
                return 404, {"error": "no such queue"}
            case "GET" | "PUT", ["queues", key]:
                queues[key] |= body | {"ready": True}
                return 200, queues[key]
            case "DELETE", ["queues", key]:
                return 200, queues.pop(key)
        return 400, {"error": "no such operation"}

    def answer(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self.route(json.loads(sent or "{}"))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PUT = do_DELETE = answer


server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8642), Api)
print(f"Listening on 127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
