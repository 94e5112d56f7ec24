"""EAP beside other ways to explain a model."""
