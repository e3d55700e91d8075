"""Speed, memory and accuracy measurements. `python -m benchmarks` runs those of speed."""
