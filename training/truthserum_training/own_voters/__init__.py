"""Voters that the user already has: columns of scores, ONNX files and scikit-learn pipelines."""
