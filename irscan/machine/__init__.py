"""AMDGCN machine code: decoding, control flow, and the analyses that the rules on it ask for."""
