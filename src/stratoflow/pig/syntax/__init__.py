"""Pig Latin text to syntax trees."""
