"""Marks a table of which a run uses one entry."""

# The entries are keyed by method, by backbone or by a backbone's family. A job's key holds only the code of the
# entry that its run chose, so editing or adding another computes nothing again: see `sources.py`.
type Choices[Entry] = dict[str, Entry]
