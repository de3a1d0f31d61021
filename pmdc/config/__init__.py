"""`tournament.yaml`: its schema, its errors and edits to it."""
