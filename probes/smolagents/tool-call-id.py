# /// script
# dependencies = ["smolagents"]
#
# [tool.probe]
# package = "smolagents"
# title = "A tool's result no longer carries the id of its call"
# python = "3.12"
# control = "call.has_id && result.has_output"
# bug = "!result.has_id"
#
# trigger = "a step with a successful tool call is turned back into messages"
# expected = "the message with the tool's result names the call's id"
# actual = "only the tool-call message has the id, so an adapter cannot pair a result with its call"
# cause = "ActionStep.to_messages leaves the id out of the tool-response message"
# caveats = ["the step is built directly, without running an agent"]
# provenance = "own"
# ///
import inspect
import json
from typing import Any

from smolagents.memory import ActionStep, ToolCall

CALL_ID = "call-7f3a"
OUTPUT = "sunny"

# Later releases require these two, and earlier ones lack the second.
accepted = inspect.signature(ActionStep).parameters
required = {name: value for name, value in {"step_number": 1, "timing": None}.items() if name in accepted}
call = ToolCall(name="weather", arguments={"city": "Oslo"}, id=CALL_ID)
step = ActionStep(tool_calls=[call], observations=OUTPUT, **required)


def fields(message: Any) -> dict[str, Any]:
    """A message is a dict in earlier releases, and an object in later ones."""
    return message if isinstance(message, dict) else vars(message)


by_role = {fields(message)["role"].value: str(fields(message)) for message in step.to_messages()}
result = by_role["tool-response"]
observation = {
    "call": {"has_id": CALL_ID in by_role["tool-call"]},
    "result": {"has_id": CALL_ID in result, "has_output": OUTPUT in result},
}
print(json.dumps(observation, sort_keys=True))
