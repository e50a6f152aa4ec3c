"""What the flattened IR and the call graph tell without running a kernel."""
