"""The methods as the textbook has them, written against `Rows` and their passes."""
