"""Runs sets of bug reports through `probe triage`, and counts the answers. See docs/corpus.md."""
