"""Starts fanbus and its peers, runs fanbus-load against each, and reports. See scripts/bench."""
