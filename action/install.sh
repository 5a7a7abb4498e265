#!/bin/sh
# Puts the probe of $RELEASE on a workflow's PATH, if its archive has the right hash.
set -eu
if command -v probe >/dev/null; then exit 0; fi
archive=probe-$(uname -m)-unknown-linux-gnu.tar.gz
cd "$(mktemp -d "$RUNNER_TEMP/probe-XXXXXX")"
if ! curl -fsSLO "$RELEASE/$archive"; then
  echo "no release is at $RELEASE; use this action at a release's tag, on a Linux runner" >&2
  exit 4
fi
if [ -n "${SHA256:-}" ]; then
  echo "$SHA256  $archive" > SHA256SUMS
else
  curl -fsSLO "$RELEASE/SHA256SUMS"
fi
grep " $archive\$" SHA256SUMS | sha256sum --check --strict
tar -xzf "$archive" probe
pwd >> "$GITHUB_PATH"
