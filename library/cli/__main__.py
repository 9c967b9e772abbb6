"""`python -m retentia.cli`, for where the script is not on the PATH."""

from retentia.cli import main

raise SystemExit(main())
