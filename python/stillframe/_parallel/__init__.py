"""Data parallelism: a batch in shards, on threads or on the ranks of MPI."""
