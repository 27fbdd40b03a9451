"""Models: an expansion and a readout, fitted and used as one."""
