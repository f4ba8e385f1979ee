"""The lock is a socket's name in the kernel. Any account can take it, it leaves nothing on disk, and it is
gone when this process is. Whoever connects to it is told who holds it.

playgate sends one word a line, and gets one line back: `held`, `free`, `other HOLDER` or `refused WHY`.
"""

import errno
import os
import select
import socket
import sys

# playgate asks every few seconds, so after this long its connection has ended in silence.
SILENCE = 90
MAX_HOLDER = 2000


def address() -> str:
    """Containers can share a network, and with it these names. Each has a `/run` of its own."""
    return "\0playgate-lock-v1-" + str(os.stat("/run" if os.path.isdir("/run") else "/").st_dev)


def holder() -> bytes | None:
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(2)
    try:
        client.connect(address())
        return client.recv(MAX_HOLDER).split(b"\n")[0]
    except socket.timeout:
        return b""
    except EnvironmentError:
        return None
    finally:
        client.close()


def bind() -> socket.socket | None:
    server = socket.socket(socket.AF_UNIX)
    try:
        server.bind(address())
    except EnvironmentError as error:
        server.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return None
    server.listen(128)
    return server


def tell(server: socket.socket, own: bytes) -> None:
    client = server.accept()[0]
    try:
        client.send(own + b"\n")
    except EnvironmentError:
        pass
    finally:
        client.close()


def state(wanted: bool) -> bytes:
    """Of a lock that this process does not hold. One that it failed to take is another's, even if silent."""
    other = holder()
    return b"free" if other is None and not wanted else b"other " + (other or b"")


def serve() -> None:
    server, own, heard = None, b"", os.times()[4]
    while True:
        left = max(0, heard + SILENCE - os.times()[4])
        ready = select.select([0] + ([server.fileno()] if server and left else []), [], [], left)[0]
        if server and server.fileno() in ready:
            tell(server, own)
            if 0 not in ready:
                continue
        verb, _, text = (os.read(0, 65536) if ready else b"").strip().partition(b" ")
        if not verb:
            return
        heard = os.times()[4]
        if verb == b"take" and not server:
            server, own = bind(), text[:MAX_HOLDER]
        elif verb == b"drop" and server:
            server.close()
            server = None
        os.write(1, b"playgate-lock " + (b"held" if server else state(verb == b"take")) + b"\n")


def main() -> None:
    if not sys.platform.startswith("linux"):
        os.write(1, b"\nplaygate-lock refused it does not run Linux\n")
        return
    os.write(1, b"\nplaygate-lock ready\n")
    serve()
