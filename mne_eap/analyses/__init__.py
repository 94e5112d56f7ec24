"""The analyses that users call: cross-validated decoding, searchlights and subpatterns."""
