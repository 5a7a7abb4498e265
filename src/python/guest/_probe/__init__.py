"""The parts of the witness, which witness.py starts in each Python of a watched run."""
