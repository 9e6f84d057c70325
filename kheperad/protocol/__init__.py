"""Bytes to messages and back, one table per robot and turret. No I/O and no clock."""
