"""A throw-away Supervisor on loopback, and the objects to fill it with."""
