"""The models that turn a text or an image into features and a vote."""
