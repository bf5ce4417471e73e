"""The event store: events and erasures that a server took, until a model has them."""
