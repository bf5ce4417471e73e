"""Networks and their parts: backbones, sides, fusions, losses and the sparse product."""
