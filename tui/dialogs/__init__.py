"""Boxes that open over a page, and return the user's answer."""
