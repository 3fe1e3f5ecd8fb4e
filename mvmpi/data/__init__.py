"""Where views come from: files, folders, shapes to draw, and cameras."""
