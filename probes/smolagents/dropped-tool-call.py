# /// script
# dependencies = ["smolagents"]
#
# [tool.probe]
# package = "smolagents"
# title = "A failed tool call vanishes from the agent's history"
# source-url = "https://github.com/huggingface/smolagents/issues/3015"
# python = "3.12"
# control = "succeeds.roles == ['tool-call', 'tool-response'] && succeeds.calls == ['divide'] && succeeds.error == null"
# bug.rejected = "rejected.error == 'AgentToolCallError' && rejected.calls == null && rejected.empty_turn"
# bug.raises = "raises.error == 'AgentToolExecutionError' && raises.calls == null && raises.empty_turn"
# workaround.check = "guarded.roles == ['tool-call', 'tool-response'] && guarded.calls == ['divide']"
# workaround.note = "have the tool return its error as text; this does not help with rejected arguments"
#
# trigger = "a ToolCallingAgent's call is rejected, or its tool raises"
# expected = "the next request shows the failed call, then its error"
# actual = "the next request has an empty assistant turn before the error"
# cause = "the step's tool_calls is set only after the calls succeed"
# caveats = ["scripted model", "one call per step"]
# provenance = "own"
# ///
import json
from typing import Any

from smolagents import Model, Tool, ToolCallingAgent
from smolagents.models import ChatMessage


class Divide(Tool):
    name = "divide"
    description = "Divides ten by a number."
    inputs = {"by": {"type": "integer", "description": "The divisor."}}  # noqa: RUF012
    output_type = "string"
    guarded = False

    def forward(self, by: int) -> str:
        if by == 0 and self.guarded:
            return "Error: cannot divide by zero"
        if by == 0:
            raise ValueError("cannot divide by zero")
        return str(10 / by)


class Scripted(Model):
    """Makes one given call, then answers. Keeps what it was sent."""

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        super().__init__()
        self.calls = [(name, arguments), ("final_answer", {"answer": "done"})]
        self.requests: list[list[Any]] = []

    def generate(self, messages: list[Any], **_options: Any) -> Any:
        name, arguments = self.calls[len(self.requests)]
        self.requests.append([each if isinstance(each, dict) else vars(each) for each in messages])
        call = {"id": "call-1", "type": "function", "function": {"name": name, "arguments": arguments}}
        return ChatMessage.from_dict({"role": "assistant", "content": "", "tool_calls": [call]})


def observe(name: str, arguments: dict[str, Any], guarded: bool = False) -> dict[str, Any]:
    model, tool = Scripted(name, arguments), Divide()
    tool.guarded = guarded
    agent = ToolCallingAgent(tools=[tool], model=model, max_steps=2, verbosity_level=-1)
    agent.run("Divide.")
    step = agent.memory.steps[1]
    turn, result = model.requests[1][-2:]
    roles = [getattr(message["role"], "value", message["role"]) for message in (turn, result)]
    return {
        "roles": roles,
        "empty_turn": roles[0] == "assistant" and not any(part["text"] for part in turn["content"]),
        "calls": [call.name for call in step.tool_calls] if step.tool_calls else None,
        "error": type(step.error).__name__ if step.error else None,
    }


observation = {
    "rejected": observe("final_answer", {"answer": "done", "confidence": 1}),
    "raises": observe("divide", {"by": 0}),
    "succeeds": observe("divide", {"by": 2}),
    "guarded": observe("divide", {"by": 0}, guarded=True),
}
print(json.dumps(observation, sort_keys=True))
