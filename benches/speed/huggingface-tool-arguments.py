# /// script
# dependencies = ["pydantic-ai-slim[huggingface]"]
#
# [tool.probe]
# package = "pydantic-ai-slim"
# title = "HuggingFaceModel sends a past tool call without its arguments"
# source-url = "https://github.com/pydantic/pydantic-ai/issues/11125"
# python = "3.13"
# control = "sent.name == 'weather' && sent.result == 'sunny' && sent.answer == 'done'"
# bug = "sent.arguments == null"
# workaround.check = "patched.arguments == {'city': 'Oslo'}"
# workaround.note = "replace the private _map_tool_call with one that returns a plain dict"
#
# trigger = "the message history holds a ToolCallPart"
# expected = "the request repeats the call with its arguments"
# actual = "the call in the request has a name and no arguments"
# cause = "the client's function class declares no arguments field"
# caveats = ["a loopback server stands in for the inference provider", "no streaming"]
# provenance = "own"
# ///
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from huggingface_hub import AsyncInferenceClient
from pydantic_ai import Agent
from pydantic_ai.messages import ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models.huggingface import HuggingFaceModel
from pydantic_ai.providers.huggingface import HuggingFaceProvider

requests: list[dict[str, Any]] = []


class Provider(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "done"}}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        reply = {"id": "1", "created": 1, "model": "m", "system_fingerprint": "", "choices": [choice], "usage": usage}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


class Patched(HuggingFaceModel):
    @staticmethod
    def _map_tool_call(t: Any) -> dict[str, Any]:
        function = {"name": t.tool_name, "arguments": t.args_as_json_str()}
        return {"id": t.tool_call_id, "type": "function", "function": function}


def observe(model_class: Any, port: int) -> dict[str, Any]:
    client = AsyncInferenceClient(base_url=f"http://127.0.0.1:{port}", api_key="unused")
    model = model_class("m", provider=HuggingFaceProvider(hf_client=client, api_key="unused"))
    history = [
        ModelRequest(parts=[UserPromptPart("Weather in Oslo?")]),
        ModelResponse(parts=[ToolCallPart("weather", {"city": "Oslo"}, tool_call_id="call-1")]),
        ModelRequest(parts=[ToolReturnPart("weather", "sunny", tool_call_id="call-1")]),
    ]
    answer = Agent(model).run_sync("Thanks.", message_history=history).output
    by_role = {message["role"]: message for message in requests[-1]["messages"]}
    function = by_role["assistant"]["tool_calls"][0]["function"]
    arguments = function.get("arguments")
    return {
        "name": function["name"],
        "arguments": json.loads(arguments) if isinstance(arguments, str) else arguments,
        "result": by_role["tool"]["content"],
        "answer": answer,
    }


server = HTTPServer(("127.0.0.1", 0), Provider)
threading.Thread(target=server.serve_forever, daemon=True).start()
observation = {"sent": observe(HuggingFaceModel, server.server_port), "patched": observe(Patched, server.server_port)}
print(json.dumps(observation, sort_keys=True))
