"""What every route shares: guards, errors, event streams and the page's files."""
