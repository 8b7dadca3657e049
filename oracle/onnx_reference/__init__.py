"""What ONNX's own evaluator lacks, or computes wrongly."""
