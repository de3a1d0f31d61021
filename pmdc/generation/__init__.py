"""Candidate responses: each kind of source, and their cached generation."""
