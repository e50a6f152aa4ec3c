"""Plain data and plumbing that every other package uses: findings, options, files, workers and the cache."""
