"""What the tests share: the comparisons with plain Python, and ways to start processes."""
