"""The public classes: parameters, validation and fitted attributes. The maths is elsewhere."""
