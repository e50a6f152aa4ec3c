"""Races in global memory."""
