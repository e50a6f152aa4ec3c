"""Which thread touches which byte, and what follows from that: conflicts, races and banks."""
