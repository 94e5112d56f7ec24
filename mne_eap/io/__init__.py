"""Input and output: checks of the user's data, MNE's objects, files and messages."""
