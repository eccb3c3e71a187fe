"""What every layer needs: arrays, errors, files, settings and charts."""
