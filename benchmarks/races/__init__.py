"""One module a family of methods, each with a list ``RACES``."""
