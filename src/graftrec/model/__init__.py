"""The fitted recommender: recommend, save and load. It needs no PyTorch."""
