"""Speed, memory and accuracy benchmarks. docs/benchmarks.md explains how to run them."""
