"""Keeps `reproducers/`: the file of all known bugs, a folder for each living cause, and the index."""
