"""What knows PyTorch, TensorFlow or ONNX and is not a stage of a route. Runs in a worker."""
