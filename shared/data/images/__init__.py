"""Reading images: from folders, arrays and Parquet files, with their labels."""
