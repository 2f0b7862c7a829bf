"""`python -m nlpkit`, which torchrun needs."""

from nlpkit.cli.main import main

if __name__ == "__main__":
    main()
