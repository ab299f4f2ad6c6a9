from types import SimpleNamespace
SETTINGS = SimpleNamespace(most_alone=300, class_scale=6, fewest_tied=150, matrix_rate=2.0, first_spread=0.1, first_gain=0.3, piece_length=128, longest_whole=400)
