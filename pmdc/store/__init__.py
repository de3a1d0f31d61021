"""The record of everything computed or bought, and the database published from it."""
