"""Properties of a response that a reward can be told to ignore."""


def check_nuisance(name: str) -> str:
    return name
