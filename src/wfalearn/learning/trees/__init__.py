"""Learning from trees."""
