"""Finds the statements and calls in a true report. They are parsed here, and never run."""

from __future__ import annotations

import ast
import builtins
import re
import textwrap
import warnings

PROMPT = re.compile(r"\s*(?:>>>|In \[\d+\]:) ?(.*)")
CONTINUATION = re.compile(r"\s*\.\.\.:? ?(.*)")
FENCED = re.compile(r"```[^\n`]*\n(.*?)```", re.DOTALL)
DEFINITIONS = (ast.Import, ast.ImportFrom, ast.Assign, ast.FunctionDef, ast.ClassDef)


def parse(code: str) -> list[ast.stmt]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(textwrap.dedent(code)).body
        except (SyntaxError, ValueError):
            return []


def typed_at_prompts(text: str) -> list[str]:
    typed: list[str] = []
    for line in text.splitlines():
        if found := PROMPT.match(line):
            typed.append(found[1])
        elif typed and (found := CONTINUATION.match(line)):
            typed[-1] += f"\n{found[1]}"
    return typed


def statements_of(report: str) -> list[str]:
    """The definitions and calls of its transcripts, or else of its fenced blocks.

    `probe` reads reports better, but the set has to stay the same when `probe` changes.
    """
    report = report.replace("\r\n", "\n")
    statements = []
    for code in typed_at_prompts(report) or FENCED.findall(report):
        for node in parse(code):
            if isinstance(node, DEFINITIONS) or call_in(node) is not None:
                statements.append(ast.unparse(node))
    return statements


def call_in(statement: ast.stmt) -> ast.Call | None:
    """The `f(x)` of `f(x)`, `y = f(x)` or `print(f(x))`."""
    value = statement.value if isinstance(statement, (ast.Expr, ast.Assign)) else None
    if isinstance(value, ast.Call) and ast.unparse(value.func) == "print":
        value = value.args[0] if value.args else None
    if isinstance(value, ast.Call) and isinstance(value.func, (ast.Name, ast.Attribute)):
        return value
    return None


def names_bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return {alias.asname or alias.name.split(".")[0] for alias in statement.names}
    if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
        return {statement.name}
    names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def names_read(statement: ast.stmt) -> set[str]:
    names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
    return {name.id for name in names if isinstance(name.ctx, ast.Load)} - set(dir(builtins))


def needed_for(call: str, earlier: list[str]) -> list[str]:
    """Those of the earlier statements that define what the call uses."""
    needed = names_read(parse(call)[0])
    kept: list[str] = []
    for code in reversed(earlier):
        statement = parse(code)[0]
        bound = names_bound(statement)
        if bound & needed or ("*" in bound and needed and code not in kept):
            kept.insert(0, code)
            needed = (needed - bound) | names_read(statement)
    return kept
