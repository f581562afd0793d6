"""`stillframe migrate`: writes a copy of a tree with the decorators in place."""
