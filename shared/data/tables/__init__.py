"""Reading tables: from a file's cells to typed columns, and on to a network's input."""
