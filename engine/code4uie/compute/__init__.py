"""Where work runs: on which device, in which precision, and on which thread."""
