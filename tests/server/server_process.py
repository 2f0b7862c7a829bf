"""`nlpkit serve` in a subprocess, on a free port of 127.0.0.1."""

import json
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import NamedTuple

# Importing a module that is None in sys.modules raises ModuleNotFoundError.
_MAIN = "import sys; sys.modules['torch'] = None; from nlpkit.cli.main import main; main()"


class Server(NamedTuple):
    process: subprocess.Popen
    port: int

    def connect(self):
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=60))

    def send_request(self, path, body=None, headers=None):
        """Return the status and the JSON of the response. A request with a body is a POST."""
        content = json.dumps(body).encode() if isinstance(body, dict) else body
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", path, content, headers or {})
            response = connection.getresponse()
            return response.status, json.loads(response.read())


@contextmanager
def start_server(*arguments):
    command = [sys.executable, "-c", _MAIN, "serve", *map(str, arguments), "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            line = process.stdout.readline()
            assert "http://127.0.0.1:" in line, line + process.stdout.read()
            yield Server(process, int(line.rpartition(":")[2]))
        finally:
            process.kill()
