"""The `irscan` command: one module per subcommand."""
