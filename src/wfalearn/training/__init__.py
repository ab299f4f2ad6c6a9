"""What learners share: validation, optimisers, the network trainer and EM."""
