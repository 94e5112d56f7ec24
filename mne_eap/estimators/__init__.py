"""scikit-learn estimators over the core."""
