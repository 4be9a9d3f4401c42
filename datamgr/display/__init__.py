"""What both faces draw alike."""
