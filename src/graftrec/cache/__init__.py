"""Work that is kept on disk, so that an interrupted job goes on where it stopped."""
