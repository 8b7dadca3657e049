"""A generative model of `transformers` as it is served: with its cache, as plain tensors."""
