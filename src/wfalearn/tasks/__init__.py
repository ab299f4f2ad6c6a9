"""A folder for each job, with its model, learner, estimator, files and commands."""
