"""The model file: its tags, its versions and their migrations."""
