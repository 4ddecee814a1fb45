"""The plant file: which machines and points there are, and what is known of each."""
