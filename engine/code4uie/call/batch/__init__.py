"""The providers' Batch APIs, behind one interface."""
