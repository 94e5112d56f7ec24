"""What the analyses return."""
