# /// script
# dependencies = ["smolagents[litellm]"]
#
# [tool.probe]
# package = "smolagents"
# title = "Earlier tool calls go back to an Ollama server as prose"
# python = "3.12"
# opt-in = true
# scope = "mechanism"
# control = "requests == 2 && offers_tools && result_sent && answer == 'done'"
# bug = "history.call_as_prose && !history.has_tool_calls"
#
# trigger = "a ToolCallingAgent with LiteLLMModel and an ollama_chat/ model takes a second step"
# expected = "the earlier call goes back in the assistant message's tool_calls field"
# actual = "it goes back as assistant text that starts 'Calling tools:', with no tool_calls field"
# cause = "memory renders a call as text, and the role is then converted to assistant"
# caveats = [
#   "a loopback server stands in for Ollama",
#   "that real models imitate the prose and stop calling tools is the reporter's claim",
#   "the report's point about a custom tool_parser is not tested",
# ]
# provenance = "own"
#
# [tool.probe.env]
# LITELLM_LOCAL_MODEL_COST_MAP = "True"
# ///
import contextlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from smolagents import LiteLLMModel, ToolCallingAgent, tool

CALLS = [{"name": "weather", "arguments": {"city": "Oslo"}}, {"name": "final_answer", "arguments": {"answer": "done"}}]
chats: list[dict[str, Any]] = []


class Ollama(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        # A template that mentions tools tells litellm that the model takes them natively.
        reply: dict[str, Any] = {"template": "{{ .Tools }} tools", "capabilities": ["tools"], "model_info": {}}
        if self.path == "/api/chat":
            message = {"role": "assistant", "content": "", "tool_calls": [{"function": CALLS[len(chats)]}]}
            reply = {"model": "scripted", "message": message, "done": True, "prompt_eval_count": 1, "eval_count": 1}
            chats.append(request)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_arguments: Any) -> None:
        pass


@tool
def weather(city: str) -> str:
    """Tells the weather.

    Args:
        city: Where.
    """
    return f"sunny in {city}"


# On Ollama's own port, where older litellm asks about a model whatever api_base says.
threading.Thread(target=HTTPServer(("127.0.0.1", 11434), Ollama).serve_forever, daemon=True).start()
model = LiteLLMModel(model_id="ollama_chat/scripted", api_base="http://127.0.0.1:11434")
with contextlib.redirect_stdout(sys.stderr):
    answer = ToolCallingAgent(tools=[weather], model=model, max_steps=2, verbosity_level=-1).run("Weather?")

messages = chats[-1]["messages"]
earlier = [message for message in messages if message["role"] == "assistant"]
observation = {
    "requests": len(chats),
    "offers_tools": bool(chats[0].get("tools")),
    "result_sent": "sunny in Oslo" in json.dumps(messages),
    "answer": str(answer),
    "history": {
        "roles": [message["role"] for message in messages],
        "call_as_prose": any(str(message.get("content")).strip().startswith("Calling tools:") for message in earlier),
        "has_tool_calls": any(message.get("tool_calls") for message in earlier),
    },
}
print(json.dumps(observation, sort_keys=True))
