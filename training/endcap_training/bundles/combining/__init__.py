"""The default method: every single method as a feature, weighed by what the shop's own latest orders show."""
