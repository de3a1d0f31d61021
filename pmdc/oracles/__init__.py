"""Oracles: each kind, and the cached judging of pairs."""
