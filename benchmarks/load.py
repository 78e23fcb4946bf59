"""A minimal HTTP client on loopback, cheap enough not to compete with the server that
it measures.
"""

import json
import socket
import time

import numpy as np


class Caller:
    def __init__(self, port, path, body):
        content = json.dumps(body).encode()
        head = (
            f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            "Content-Type: application/json\r\n"
        )
        head += f"Content-Length: {len(content)}\r\n\r\n"
        self.port, self.request = port, head.encode() + content

    def latencies(self, count, go_on=lambda: True, pause=0.0):
        """One request after another, on one connection."""
        found = []
        with (
            socket.create_connection(("127.0.0.1", self.port), timeout=60) as link,
            link.makefile("rb") as replies,
        ):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while len(found) < count and go_on():
                started = time.perf_counter()
                link.sendall(self.request)
                status, length = replies.readline(), 0
                while (line := replies.readline()) != b"\r\n":
                    length = (
                        int(line[15:])
                        if line.lower().startswith(b"content-length:")
                        else length
                    )
                reply = replies.read(length)
                assert b" 200 " in status, reply
                found.append(time.perf_counter() - started)
                if pause:
                    time.sleep(pause)
        return np.array(found)

    def server_cpu(self, process, count):
        """Seconds per request, in the process that answers and in its helpers."""

        def used():
            return sum(
                sum(each.cpu_times()[:4]) for each in (process, *process.children())
            )

        before = used()
        self.latencies(count)
        return (used() - before) / count
