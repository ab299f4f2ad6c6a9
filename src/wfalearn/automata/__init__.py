"""What an automaton is and what it computes. Knows no learner."""
