# /// script
# [tool.probe]
# package = "openai"
# title = "Creating a client raises TypeError about 'proxies'"
# control = "own_http_client == null"
# bug = "default != null && default.contains('proxies')"
# workaround = { check = "own_http_client == null", note = "pass http_client=httpx.Client()" }
# expected = "OpenAI() gives a client"
# actual = "it raises TypeError for the keyword argument 'proxies'"
# cause = "the default client passes an argument that httpx 0.28 removed"
# caveats = ["no request is sent"]
# provenance = "own"
# ///
"""A release broken later by a dependency: the case for `probe blame`."""

from __future__ import annotations

import json

import httpx
from openai import OpenAI


def error_with(http_client: httpx.Client | None) -> str | None:
    try:
        OpenAI(api_key="unused", http_client=http_client)
    except TypeError as error:
        return str(error)
    return None


print(json.dumps({"default": error_with(None), "own_http_client": error_with(httpx.Client())}))
