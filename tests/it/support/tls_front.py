"""Serves the forge at argv[1] over TLS, with tls.pem and tls.key, until its input ends. Prints its port."""

import contextlib
import select
import socket
import ssl
import sys
import threading
from urllib.parse import urlsplit

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("tls.pem", "tls.key")
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)


def relay(plain):
    forge = ("127.0.0.1", urlsplit(sys.argv[1]).port)
    with (
        contextlib.suppress(OSError),
        context.wrap_socket(plain, server_side=True) as client,
        socket.create_connection(forge) as server,
    ):
        while True:
            for source in select.select([client, server], [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                (server if source is client else client).sendall(data)


while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
    threading.Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()
