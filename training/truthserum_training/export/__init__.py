"""Fitted voters and rules, written as ONNX graphs."""
