"""Compares a run's stdout with the record's, in which placeholders stand for secrets.

Usage: compare.py EXPECTED [CREDENTIAL...], with the run's stdout on stdin. It prints the expected
output if the two match, and otherwise only where they part, so that no secret is ever written.
"""

import os
import re
import sys


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        expected = file.read()
    actual = sys.stdin.buffer.read()
    # A secret is spelt in many ways, but only a credential as it was given spans lines.
    given = [re.escape(os.fsencode(value.strip())) for value in sys.argv[2:]]
    secret = b"(?:" + b"|".join([*given, rb"[^\n]+?"]) + b")"
    position = 0
    for number, line in enumerate(re.findall(rb"[^\n]*\n|[^\n]+", expected), start=1):
        parts = [re.escape(part) for part in re.split(rb"<withheld:[\w.-]*>", line)]
        ending = b"" if line.endswith(b"\n") else rb"\Z"
        found = re.compile(secret.join(parts) + ending).match(actual, position)
        if not found:
            print(f"The output differs from expected.stdout in line {number}.")
            return
        position = found.end()
    if position < len(actual):
        print("The output goes on after the end of expected.stdout.")
        return
    sys.stdout.buffer.write(expected)


main()
