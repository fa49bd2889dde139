"""Frozen, typed results. Fields marked `PerRow` stay in memory and never reach audit.json."""
