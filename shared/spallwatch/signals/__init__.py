"""Signal processing: from a window of samples to lines in shaft orders."""
