"""From files and frames to ids, events and features."""
