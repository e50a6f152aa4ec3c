"""What a given compiler does to a kernel: comparing builds, probing, bisecting and reducing."""
