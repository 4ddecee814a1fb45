"""Diagnosis of rolling bearings from vibration."""
