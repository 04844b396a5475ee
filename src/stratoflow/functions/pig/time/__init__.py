"""Datetimes, with Joda-Time's rules."""
