"""TLS in front of a loopback port: tls_front.py PORT BEHIND anyone|certified. Keys are in ./tls."""

import asyncio
import ssl
import sys


async def copy(reader, writer):
    while chunk := await reader.read(65536):
        writer.write(chunk)
        await writer.drain()
    writer.close()


async def relay(reader, writer):
    behind_reader, behind_writer = await asyncio.open_connection("127.0.0.1", int(sys.argv[2]))
    await asyncio.gather(copy(reader, behind_writer), copy(behind_reader, writer), return_exceptions=True)


async def main():
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="tls/ca.pem")
    context.load_cert_chain("tls/cert.pem", "tls/key.pem")
    context.verify_flags = ssl.VERIFY_DEFAULT
    context.verify_mode = ssl.CERT_REQUIRED if sys.argv[3] == "certified" else ssl.CERT_NONE
    server = await asyncio.start_server(relay, "127.0.0.1", int(sys.argv[1]), ssl=context)
    await server.serve_forever()


asyncio.run(main())
