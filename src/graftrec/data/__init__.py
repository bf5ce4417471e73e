"""Ids, events and features as arrays. Nothing here parses: that is the job of `graftrec.io`."""
