"""Price estimates for new products, from order lines or a price list."""
