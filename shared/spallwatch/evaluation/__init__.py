"""Scores a model against labelled recordings."""
