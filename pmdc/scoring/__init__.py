"""Reward models: each kind, and the cached scoring of a pool."""
