"""JSON files: request bodies, as a list or one a line, and the ZCoR lab's layout."""
