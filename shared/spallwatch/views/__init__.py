"""What the detectors read of a window: the `orders` view and the `raw` view."""
