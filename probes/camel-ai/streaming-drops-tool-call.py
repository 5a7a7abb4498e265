# /// script
# dependencies = ["camel-ai"]
#
# [tool.probe]
# package = "camel-ai"
# title = "A streaming ChatAgent silently drops calls to tools that are not internal"
# source-url = "https://github.com/camel-ai/camel/issues/4366"
# python = "3.13"
# control = "plain.invented.not_found && plain.external.requested == ['ask_user'] && streamed.internal.ran"
# bug.invented = "streamed.invented.responses == 0 && streamed.invented.memory == ['system', 'user']"
# bug.external = "streamed.external.responses == 0 && streamed.external.memory == ['system', 'user']"
#
# trigger = "with stream=True, the model calls a tool that it invented or that is in external_tools"
# expected = "as without streaming: a 'not found' result, or the call in external_tool_call_requests"
# actual = "no responses, and only the system and user messages in memory"
# cause = "a streamed call is marked complete only if its name is an internal tool"
# caveats = ["a loopback server stands in for an OpenAI-compatible model", "synchronous step() only"]
# provenance = "own"
# ///
import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from camel.agents import ChatAgent
from camel.models import ModelFactory
from camel.types import ModelPlatformType
from camel.utils import BaseTokenCounter

# The library's warnings carry the time.
logging.disable(logging.CRITICAL)


class Model(BaseHTTPRequestHandler):
    """Calls the tool that the user's message names, and answers once it has a result."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        last = request["messages"][-1]
        message: dict[str, Any] = {"role": "assistant", "content": "done"}
        if last["role"] == "user":
            function = {"name": last["content"], "arguments": "{}"}
            call = {"index": 0, "id": "call-1", "type": "function", "function": function}
            message = {"role": "assistant", "tool_calls": [call]}
        end = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        head = {"id": "1", "created": 1, "model": "scripted"}
        if request.get("stream"):
            chunks: list[dict[str, Any]] = [
                {"choices": [{"index": 0, "delta": message}]},
                {"choices": [{**end, "delta": {}}], "usage": usage},
            ]
            events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
            kind, body = "text/event-stream", "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
        else:
            reply = {**head, "object": "chat.completion", "choices": [{**end, "message": message}], "usage": usage}
            kind, body = "application/json", json.dumps(reply)
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())


class Counter(BaseTokenCounter):
    """The default counter downloads a file."""

    def count_tokens_from_messages(self, messages: list[Any]) -> int:
        return len(messages)

    def encode(self, text: str) -> list[int]:
        return list(text.encode())

    def decode(self, token_ids: list[int]) -> str:
        return bytes(token_ids).decode()


def weather() -> str:
    """Tells the weather."""
    return "sunny"


def ask_user() -> str:
    """Asks the user."""
    return "never run here"


def observe(name: str, stream: bool, port: int) -> dict[str, Any]:
    model = ModelFactory.create(
        model_platform=ModelPlatformType.OPENAI_COMPATIBLE_MODEL,
        model_type="scripted",
        url=f"http://127.0.0.1:{port}",
        api_key="unused",
        token_counter=Counter(),
        model_config_dict={"stream": stream},
    )
    agent = ChatAgent("Use tools.", model=model, tools=[weather], external_tools=[ask_user])
    result = agent.step(name)
    responses = list(result) if stream else [result]
    memory = agent.memory.get_context()[0]
    results = " ".join(str(message["content"]) for message in memory if message["role"] == "tool")
    requests = [call for each in responses for call in each.info.get("external_tool_call_requests") or []]
    return {
        "responses": len(responses),
        "memory": [message["role"] for message in memory],
        "ran": "sunny" in results,
        "not_found": "not found" in results,
        "requested": [call.tool_name for call in requests],
    }


server = HTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
names = {"internal": "weather", "invented": "horoscope", "external": "ask_user"}
observation = {
    mode: {kind: observe(name, mode == "streamed", server.server_port) for kind, name in names.items()}
    for mode in ("plain", "streamed")
}
print(json.dumps(observation, sort_keys=True))
