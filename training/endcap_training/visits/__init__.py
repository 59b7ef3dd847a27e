"""Visit prediction, from a log of visits or reviews."""
