"""SQLite and PostgreSQL behind one interface, and the tables that they hold."""
