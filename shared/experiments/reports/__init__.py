"""Results over seeds: the table, its verdict, and its exports."""
