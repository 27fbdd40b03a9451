"""What every compiled kernel is built from: the disk cache, vectors and machines."""
