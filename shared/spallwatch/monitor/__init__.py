"""Turns each machine's diagnoses into baselines, trends and a few alarms."""
