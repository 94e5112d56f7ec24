"""The result classes that the analyses return, and group statistics on them."""
