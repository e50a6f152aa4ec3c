"""Races in LDS: which accesses nothing parts, whether they can meet, and a witness if they do."""
