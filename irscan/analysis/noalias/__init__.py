"""The runs of functions with noalias parameters, and the exchanges that break their promise."""
