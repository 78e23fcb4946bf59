"""A reverse proxy that serves an API under the prefix /lvq, as a hospital's gateway
would.
"""

import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy(ThreadingHTTPServer):
    """It replaces Host, and rewrites nothing else. With `is_down` it answers 502.

    It sets the headers in `added`, in which `{host}` stands for the replaced Host.
    """

    daemon_threads = True

    def __init__(self, port, added=None):
        self.is_down, self.strays, proxy = False, [], self
        self.port = port

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if proxy.is_down or not self.path.startswith("/lvq/"):
                    proxy.strays += [self.path] * (not proxy.is_down)
                    self.send_error(502)
                    return
                link, body = (
                    HTTPConnection("127.0.0.1", proxy.port),
                    self.rfile.read(int(self.headers["content-length"] or 0)),
                )
                headers = {
                    name: value
                    for name, value in self.headers.items()
                    if name.lower() != "host"
                }
                for name, value in (added or {}).items():
                    headers[name] = value.format(host=self.headers["host"])
                link.request(self.command, self.path[4:], body, headers)
                reply = link.getresponse()
                self.send_response(reply.status)
                for name, value in reply.getheaders():
                    if name.lower() != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.read())
                link.close()

            do_POST = do_GET

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/lvq/"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def handle_error(self, *_):
        """A browser that leaves a page hangs up."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
