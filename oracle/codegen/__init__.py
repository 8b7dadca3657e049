"""Write a spec's call, or a stage, as source text that runs without the oracle."""
