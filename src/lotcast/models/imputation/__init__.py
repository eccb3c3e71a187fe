"""Multiple imputation: predict rows that lack an input which training always had."""
