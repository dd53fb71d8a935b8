"""Races between kohort and its peers: ``python -m benchmarks --help``."""
