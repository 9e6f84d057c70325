"""Ports, and the scheduler that shares one line among all requests."""
