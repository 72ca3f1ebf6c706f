"""One tally for each family of scores. Each sees one variable of every source."""
