"""Prediction: model files, featurizers, the ONNX runner and decoding. Never imports torch."""
