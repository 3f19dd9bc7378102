"""The benchmark driver: starts servers and proxies, runs ringmux-load, and reports."""
