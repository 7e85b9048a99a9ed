"""A user's table as a matrix, and the schema that repeats the conversion."""
