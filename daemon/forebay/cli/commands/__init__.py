"""The commands that are written by hand, because they do more than run one operation and print its result."""
