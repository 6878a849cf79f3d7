"""Real parts for the Python tests, each on loopback or in a private folder. conftest.py offers them as fixtures."""
