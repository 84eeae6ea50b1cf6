// sqlite-jdbc calls this, and SQLite leaves it out where it cannot load code.
int sqlite3_enable_load_extension(void* database, int is_enabled) { return is_enabled; }
