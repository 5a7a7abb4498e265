# /// script
# [tool.probe]
# package = "jinja2"
# title = "A set tag that unpacks a tuple compiles to code in hash order"
# source-url = "https://github.com/pallets/jinja/issues/2021"
# control = "size(order) == 2"
# bug = "order != ['first', 'second']"
# expected = "one template always compiles to the same code"
# actual = "the order of the exported names changes from process to process"
# cause = "the names are taken from a set"
# provenance = "own"
# ///
"""A bug that shows in some runs only: the case for `probe run --vary hashseed`."""

import ast
import json

import jinja2

source = jinja2.Environment().compile("{% set first, second = 'a', 'b' %}", raw=True)
exported = next(node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Dict) and len(node.keys) == 2)
print(json.dumps({"order": [key.value for key in exported.keys if isinstance(key, ast.Constant)]}))
