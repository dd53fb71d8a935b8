"""The tests mirror ``src/kohort``."""
