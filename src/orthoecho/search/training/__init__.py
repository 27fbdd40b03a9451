"""Train a delay reservoir's mask and bias, with the readout solved out."""
