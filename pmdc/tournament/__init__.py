"""One run of a tournament: its stages in order, its checks, its forecast and its result."""
