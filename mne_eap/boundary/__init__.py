"""Where input is checked, picked and windowed, and where an ``Evoked`` is made."""
