"""An async gateway that forwards each stream untouched, and records it.

python examples/gateway.py http://127.0.0.1:11434 8080 llm.log
streamfold stats llm.log
"""

import sys

from aiohttp import ClientSession, ClientTimeout, web

import streamfold as sf


def gateway(upstream: str, recorder: sf.Recorder) -> web.Application:
    async def forward(request: web.Request) -> web.StreamResponse:
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        body = await request.read()
        # The path is kept without its query, which may hold a key.
        with recorder.start(meta={"path": request.path}) as recording:
            async with (
                ClientSession(timeout=ClientTimeout(sock_read=300)) as session,
                session.post(upstream + request.path_qs, data=body, headers=headers) as reply,
            ):
                forwarded = web.StreamResponse(status=reply.status, headers={"Content-Type": reply.content_type})
                await forwarded.prepare(request)
                async for chunk in recording.tee(reply):
                    await forwarded.write(chunk)
        return forwarded

    app = web.Application()
    app.router.add_post("/{path:.*}", forward)
    return app


if __name__ == "__main__":
    with sf.Recorder(sys.argv[3] if len(sys.argv) > 3 else "llm.log") as log:
        web.run_app(gateway(sys.argv[1], log), host="127.0.0.1", port=int(sys.argv[2]))
