"""Runs the library's models in Ray actors. Ray is imported, and started, only when there is work."""
