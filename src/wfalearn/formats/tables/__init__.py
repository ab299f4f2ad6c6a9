"""Tables: where the cells come from, what their columns mean, and how rows become sequences."""
