"""What holds calls back."""
