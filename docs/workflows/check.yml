# Fails a pull request whose new tests pass without its change, and says why in the job's summary. No step that runs
# the project's code has a token.
# Set the repository variable PROBE_REPOSITORY to the owner/name that probe is released from, and PROBE_SHA256 to
# the hash of the archive below, from that release's SHA256SUMS.
name: check
on: pull_request
permissions: {}
env:
  ARCHIVE: https://github.com/${{ vars.PROBE_REPOSITORY }}/releases/download/v0.1.0/probe-x86_64-unknown-linux-gnu.tar.gz
  SHA256: ${{ vars.PROBE_SHA256 }}
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      # The merge of the pull request, whose first parent is the branch before it.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - name: Install probe, if its hash is right
        working-directory: ${{ runner.temp }}
        run: |
          curl -fsSL --output probe.tar.gz "$ARCHIVE"
          echo "$SHA256  probe.tar.gz" | sha256sum --check
          sudo tar -xzf probe.tar.gz -C /usr/local/bin probe
      - name: Check the tests; exit code 3 means that there are none, or that they settle nothing
        run: probe check --base-ref HEAD^ --budget 50m --format comment >> "$GITHUB_STEP_SUMMARY" || [ $? = 3 ]
