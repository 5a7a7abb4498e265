# /// script
# [tool.probe]
# package = "urllib3"
# title = "urllib3 cannot be imported where hashlib has no md5"
# source-url = "https://github.com/urllib3/urllib3/issues/3432"
# fails-with = "cannot import name 'md5' from 'hashlib'"
# control = "run.stdout.startsWith('md5 is gone')"
# expected = "the import succeeds"
# actual = "it raises ImportError"
# caveats = ["md5 is deleted from hashlib; no FIPS build of Python is used"]
# provenance = "own"
# ///
"""A plain crash, which needs no JSON. The fix was backported, so a sweep finds two ranges."""

import hashlib
import importlib

del hashlib.md5
print("md5 is gone")
importlib.import_module("urllib3")
print("urllib3 imported")
