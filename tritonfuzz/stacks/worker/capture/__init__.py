"""Runs a user's script, and describes each of its launches to the host before it happens."""
