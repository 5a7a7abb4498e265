# /// script
# dependencies = ["pydantic-ai-slim[huggingface]"]
#
# [tool.probe]
# package = "pydantic-ai-slim"
# title = "HuggingFaceModel sends a past tool call without its arguments"
# source-url = "https://github.com/pydantic/pydantic-ai/issues/11125"
# python = "3.13"
# control = """run.stdout == 'done\\ndone\\n' && run.requests[1].json.messages[2].content == 'sunny'
#   && run.requests[1].json.messages[1].tool_calls[0].function.name == 'weather'"""
# bug = "!has(run.requests[1].json.messages[1].tool_calls[0].function.arguments)"
# workaround.check = "run.requests[3].json.messages[1].tool_calls[0].function.arguments.contains('Oslo')"
# workaround.note = "replace the private _map_tool_call with one that returns a plain dict"
#
# trigger = "the message history holds a ToolCallPart"
# expected = "the request repeats the call with its arguments"
# actual = "the call in the request has a name and no arguments"
# cause = "the client's function class declares no arguments field"
# caveats = ["a scripted model stands in for the inference provider", "no streaming"]
# provenance = "own"
#
# [tool.probe.model]
# replies = [{ tool = "weather", arguments = { city = "Oslo" } }, { text = "done" }]
# repeat = true
# ///
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.models.huggingface import HuggingFaceModel
from pydantic_ai.providers.huggingface import HuggingFaceProvider


class Patched(HuggingFaceModel):
    @staticmethod
    def _map_tool_call(t: Any) -> dict[str, Any]:
        function = {"name": t.tool_name, "arguments": t.args_as_json_str()}
        return {"id": t.tool_call_id, "type": "function", "function": function}


def weather(city: str) -> str:
    return "sunny"


for kind in (HuggingFaceModel, Patched):
    model = kind("any/model", provider=HuggingFaceProvider(provider_name="together"))
    print(Agent(model, tools=[weather]).run_sync("Weather in Oslo?").output)
