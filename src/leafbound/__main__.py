"""`python -m leafbound` is the `leafbound` command."""

from leafbound.cli import main

raise SystemExit(main())
