"""Starts real servers and the proxy on free loopback ports, and talks to them in raw bytes."""
