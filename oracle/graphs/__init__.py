"""Small generated graphs, as text: how they are read, mutated and made smaller."""
