"""A proxy on loopback that holds back all bytes for a while: `delay.py PORT TO_PORT ROUND_TRIP_MS`."""

import asyncio
import contextlib
import sys

port, to_port, round_trip = map(int, sys.argv[1:])


async def relay(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    later, delay = asyncio.get_running_loop().call_later, round_trip / 2000
    with contextlib.suppress(OSError):
        while data := await source.read(1 << 20):
            later(delay, sink.write, data)
    later(delay, sink.close)


async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", to_port)
    await asyncio.gather(relay(reader, far_writer), relay(far_reader, writer))


async def main() -> None:
    server = await asyncio.start_server(connect, "127.0.0.1", port)
    print("listening", flush=True)
    await server.serve_forever()


asyncio.run(main())
