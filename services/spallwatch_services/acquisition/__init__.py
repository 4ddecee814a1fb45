"""Takes captures in, adds what the plant file knows, and cuts them into windows."""
