"""Learning what a system shows and pays in answer to actions."""
