"""What each lot held: the database, its one writer, and reports from it."""
