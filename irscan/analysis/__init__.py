"""Facts about a kernel, computed once and shared by rules and views."""
