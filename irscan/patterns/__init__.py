"""The pattern language: what each target calls a barrier, a fence or a thread id, and path rules."""
