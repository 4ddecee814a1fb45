"""Joins verdicts into diagnoses, and diagnoses into baselines and alarms."""
