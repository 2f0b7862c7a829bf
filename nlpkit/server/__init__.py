"""An HTTP server for one model. It needs the extra `serve`."""

from nlpkit.server.app import create_app
from nlpkit.server.run import serve

__all__ = ["create_app", "serve"]
