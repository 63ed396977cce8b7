"""The HTML page of a fitted model, saved or served live."""
