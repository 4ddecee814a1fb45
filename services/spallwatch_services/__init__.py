"""The services, the runners that connect them, and the command line."""
