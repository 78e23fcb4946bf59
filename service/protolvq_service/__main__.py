"""`python -m protolvq_service` is the `protolvq` command."""

from protolvq_service.cli import main

main()
