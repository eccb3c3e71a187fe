"""The settings of a training: how they are read, checked and written."""
