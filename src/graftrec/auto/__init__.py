"""The `auto` model: fit several scorers, and learn on validation rows how to combine them."""
