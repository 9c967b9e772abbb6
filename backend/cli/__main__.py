"""`python -m retentia.backend.cli`, for where the script is not on the PATH."""

from retentia.backend.cli import main

raise SystemExit(main())
