"""The one training loop, and what surrounds it: sampling, devices, stopping, hand-over."""
