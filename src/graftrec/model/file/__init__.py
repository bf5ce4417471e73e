"""The model file: its layout, its migrations and its checks."""
