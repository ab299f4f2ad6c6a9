"""The scikit-learn estimators, and saving and loading."""
