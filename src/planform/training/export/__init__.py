"""From trained networks to a model file: ONNX graphs, calibration, int8 and compact weights."""
