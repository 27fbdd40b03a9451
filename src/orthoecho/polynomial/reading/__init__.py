"""What a fitted polynomial says: formulas, slopes, variances and intervals."""
