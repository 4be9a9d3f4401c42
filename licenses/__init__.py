"""What may be done under each set of terms."""
