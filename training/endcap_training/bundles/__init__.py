"""Product bundles, from order lines."""
