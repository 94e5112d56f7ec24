"""Epochs files of MNE, EEGLAB, FieldTrip and KIT."""
