"""The second stage of the pipeline: features of candidates, rankers and reasons. No PyTorch."""
