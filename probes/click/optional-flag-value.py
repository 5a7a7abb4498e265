# /// script
# [tool.probe]
# package = "click"
# title = "An option with a flag_value and a default cannot be given without a value"
# source-url = "https://github.com/pallets/click/issues/3084"
# control = "absent == 'never' && explicit == 'always'"
# bug = "bare.contains('requires an argument')"
# expected = "the bare option takes its flag_value"
# actual = "click rejects it as missing an argument"
# provenance = "own"
# ///
"""A regression with a clean release on each side: the case for `probe bisect`."""

import json

import click

option = click.Option(["--colour"], is_flag=False, flag_value="auto", default="never")
command = click.Command("show", params=[option])


def parsed(*arguments: str) -> str:
    try:
        return str(command.make_context("show", list(arguments)).params["colour"])
    except click.UsageError as error:
        return str(error.format_message())


print(json.dumps({"absent": parsed(), "explicit": parsed("--colour", "always"), "bare": parsed("--colour")}))
