"""The fitted recommender: recommend, explain, update, save and load. It needs no PyTorch."""
