"""Implements data parallelism, which splits a batch among threads or among the ranks of MPI."""
