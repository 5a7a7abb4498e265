# A sweep in four shards, whose stores are merged into one report.
# Set the repository variable PROBE_REPOSITORY to the owner/name that probe is released from.
name: sweep
on:
  workflow_dispatch:
    inputs:
      target:
        description: A closed range, so that every shard sees the same releases
        default: smolagents@1.19.0..1.26.0
permissions:
  contents: read
env:
  TARGET: ${{ inputs.target }}
  RELEASES: https://github.com/${{ vars.PROBE_REPOSITORY }}/releases/latest/download
jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - run: curl -fsSL "$RELEASES/probe-x86_64-unknown-linux-gnu.tar.gz" | sudo tar -xz -C /usr/local/bin probe
      - run: probe sweep "$TARGET" --shard ${{ matrix.shard }}/4 --store shard
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: shard
  merge:
    needs: shard
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: curl -fsSL "$RELEASES/probe-x86_64-unknown-linux-gnu.tar.gz" | sudo tar -xz -C /usr/local/bin probe
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          merge-multiple: true
          path: merged
      # Reuses the shards' records, and adds the runs that the bounds of a conditional bug need.
      - run: probe sweep "$TARGET" --store merged
      - run: probe report --store merged --format markdown >> "$GITHUB_STEP_SUMMARY"
      - run: probe report --store merged --format html > merged/report.html
      - uses: actions/upload-artifact@v4
        with:
          name: evidence
          path: merged
