"""What is in PostgreSQL. All of its SQL is here."""
