"""Views of a module and of one kernel. They arrange the facts that the rules read, and judge nothing."""
