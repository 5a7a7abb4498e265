"""Checks a DSSE envelope with an independent implementation, and prints its payload."""

import json
import sys
from pathlib import Path

from cryptography.hazmat.primitives.serialization import load_pem_public_key
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

content = json.loads(Path(sys.argv[1]).read_text())
key = SSlibKey.from_crypto(load_pem_public_key(Path(sys.argv[2]).read_bytes()), content["signatures"][0]["keyid"])
envelope = Envelope.from_dict(content)
envelope.verify([key], 1)
print(envelope.payload.decode())
