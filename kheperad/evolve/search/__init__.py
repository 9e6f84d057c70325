"""What proposes genomes."""
