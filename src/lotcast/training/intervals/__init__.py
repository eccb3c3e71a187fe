"""How a model errs on unseen rows, which gives the intervals of rows and lots."""
