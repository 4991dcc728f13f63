"""An async gateway that forwards each stream untouched, and logs its outcome and usage.

python examples/gateway.py http://127.0.0.1:11434 8080
"""

from __future__ import annotations

import json
import sys

from aiohttp import ClientSession, ClientTimeout, web

import streamfold as sf


def gateway(upstream: str) -> web.Application:
    async def forward(request: web.Request) -> web.StreamResponse:
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        async with (
            ClientSession(timeout=ClientTimeout(sock_read=300)) as session,
            session.post(upstream + request.path_qs, data=await request.read(), headers=headers) as reply,
        ):
            assembler = sf.Assembler(http_status=reply.status, deltas=False)
            forwarded = web.StreamResponse(status=reply.status, headers={"Content-Type": reply.content_type})
            try:
                await forwarded.prepare(request)
                async for chunk in reply.content.iter_any():
                    assembler.feed(chunk)
                    await forwarded.write(chunk)
            finally:
                assembler.close()
                response = assembler.response
                print(json.dumps({"model": response.model, "status": response.status, **response.usage._asdict()}))
        return forwarded

    app = web.Application()
    app.router.add_post("/{path:.*}", forward)
    return app


if __name__ == "__main__":
    web.run_app(gateway(sys.argv[1]), host="127.0.0.1", port=int(sys.argv[2]))
