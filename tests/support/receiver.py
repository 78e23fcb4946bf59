"""A receiver of webhooks on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(ThreadingHTTPServer):
    """Answers with each of `statuses` in turn, and then with 204.

    A status may be a pair, with the value of Retry-After. While `hold` is clear, it
    does not answer. `tls` is a server's SSL context.
    """

    daemon_threads = True

    def __init__(self, *statuses, address=("127.0.0.1", 0), tls=None):
        self.statuses, self.calls, self.hold = list(statuses), [], threading.Event()
        self.hold.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                receiver.calls.append(
                    (
                        self.path,
                        dict(self.headers),
                        self.rfile.read(int(self.headers["content-length"])),
                    )
                )
                receiver.hold.wait()
                status = receiver.statuses.pop(0) if receiver.statuses else 204
                if isinstance(status, tuple):
                    self.send_response(status[0])
                    self.send_header("Retry-After", status[1])
                else:
                    self.send_response(status)
                self.send_header("Location", f"{receiver.url}/elsewhere")
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(address, Handler)
        scheme = "http"
        if tls is not None:
            scheme = "https"
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{scheme}://{address[0]}:{self.server_port}/events"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def handle_error(self, *_):
        """A sender that was killed hangs up."""

    def events(self, kind):
        return [
            event["data"]
            for *_, body in self.calls
            if (event := json.loads(body))["type"] == kind
        ]

    def __exit__(self, *_):
        self.hold.set()
        self.shutdown()
        self.server_close()
