"""Integers and conditions for all threads of a block at once, with unknown inputs left symbolic."""
