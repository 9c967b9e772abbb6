"""The subcommands of `retentia`, a file each."""
