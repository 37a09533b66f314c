"""How we compile with Numba, and the bit tricks of the kernels. It imports nothing else of ours."""
