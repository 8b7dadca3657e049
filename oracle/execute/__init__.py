"""Get verdicts from workers: the one executor, with packing, retries and the cache."""
