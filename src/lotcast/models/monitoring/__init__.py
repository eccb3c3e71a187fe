"""What a model stores so that later rows can be checked for drift."""
