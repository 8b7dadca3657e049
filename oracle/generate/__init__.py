"""From a spec to cases, and from a model's signature to inputs."""
