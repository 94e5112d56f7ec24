"""``python -m mne_eap``."""

from .command import main

if __name__ == "__main__":
    main()
