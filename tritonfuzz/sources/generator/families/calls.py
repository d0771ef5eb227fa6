"""Calls: functions that are not inlined, helpers specialised twice, and kinds of kernel argument."""
