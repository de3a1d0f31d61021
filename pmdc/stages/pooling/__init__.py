"""Adds the nights' labels up, and decides on them."""
