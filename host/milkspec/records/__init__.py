"""The database of every result that the heads have sent, and the queries on it."""
