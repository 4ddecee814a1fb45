"""A simulated plant in which something of every kind goes wrong within a minute."""

from spallwatch.demo_plant.story import PLANT_FILE, STORY, captures

__all__ = ["PLANT_FILE", "STORY", "captures"]
