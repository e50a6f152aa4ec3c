// Host code, which the launcher hands straight to the compiler.
unsigned long blocks_for(unsigned long values, unsigned long block_size) {
    return (values + block_size - 1) / block_size;
}
