# Answers each new issue. The job that runs the report has no token, and the job that has one runs nothing of the report.
# Replace OWNER/probe with the repository that probe is released from, and my-package with yours.
name: triage
on:
  issues:
    types: [opened]
permissions: {}
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - id: probe
        uses: OWNER/probe@v0.1.0
        with:
          package: my-package
      - uses: actions/upload-artifact@v4
        with:
          name: triage
          path: ${{ steps.probe.outputs.folder }}
    outputs:
      status: ${{ steps.probe.outputs.status }}
  answer:
    needs: test
    # An issue with nothing to run may be a question or a wish. Drop this line to ask those for an example too.
    if: needs.test.outputs.status != 'needs_info'
    runs-on: ubuntu-latest
    permissions:
      issues: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: triage
      - run: gh issue comment "$NUMBER" --repo "$GITHUB_REPOSITORY" --body-file comment.md
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.issue.number }}
