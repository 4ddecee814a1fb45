"""Defines and trains the networks with torch. Serving never imports this package."""
