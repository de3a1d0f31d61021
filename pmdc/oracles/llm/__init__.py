"""A language model as a judge: what it is asked, how its replies are read, and the oracles built on it."""
