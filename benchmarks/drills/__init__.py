"""Failure drills at full size, against a real service on loopback. Each yields lines on what it saw."""
