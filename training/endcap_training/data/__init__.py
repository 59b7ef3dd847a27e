"""Files → typed, checked tables, and the synthetic demo shop."""
