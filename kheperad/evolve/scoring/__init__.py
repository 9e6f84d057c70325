"""What scores genomes, in the simulator or on robots."""
