"""Makes an ONNX model of a package's graph."""
