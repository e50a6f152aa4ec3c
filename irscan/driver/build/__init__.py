"""Gets device IR out of a build: compile commands, the compile database and the launcher."""
