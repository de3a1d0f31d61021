"""Judges and gates as contestants."""
