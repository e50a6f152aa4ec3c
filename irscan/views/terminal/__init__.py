"""The views as styled lines of 100 columns. Names and source are spans of text, never markup."""
