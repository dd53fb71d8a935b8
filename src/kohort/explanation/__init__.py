"""What sets each group apart, in the table's own terms, and whether new rows fit."""
