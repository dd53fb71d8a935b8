"""The searches for the nearest centre. Each suits a shape, and all give the same labels."""
