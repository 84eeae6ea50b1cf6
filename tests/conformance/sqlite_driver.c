// Works a database on disk, with both kinds of journal, and prints every row.
#include <sqlite3.h>
#include <stdio.h>

static const char* const sessions[] = {
    "CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, score REAL, data BLOB);"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)"
    "  INSERT INTO t SELECT i, printf('né%05d', i * 7919 % 10007), i * 37 % 1001 / 7.0, zeroblob(i % 300) FROM n;"
    "CREATE INDEX by_name ON t(name COLLATE NOCASE, score);"
    "CREATE TABLE log(what);"
    "CREATE TRIGGER gone AFTER DELETE ON t WHEN old.id % 1000 = 0 BEGIN INSERT INTO log VALUES(old.name); END;"
    "BEGIN; DELETE FROM t WHERE id % 3 = 0; SAVEPOINT s; UPDATE t SET score = 0; ROLLBACK TO s; COMMIT;"
    "BEGIN; DROP TABLE t; ROLLBACK;"
    "SELECT * FROM log;",

    "PRAGMA temp_store = MEMORY;"
    "SELECT name, count(*), sum(score), max(length(data)) FROM t GROUP BY name ORDER BY 3 DESC, 1 LIMIT 20;"
    "SELECT id, rank() OVER w, avg(score) OVER w FROM t WHERE name LIKE 'N_000%' WINDOW w AS (ORDER BY score, id);"
    "SELECT count(*) FROM t a JOIN t b ON a.name = b.name COLLATE NOCASE AND a.id < b.id;"
    "SELECT json_group_array(json_object('n', name, 's', score)) FROM t WHERE id < 9;"
    "SELECT datetime(1700000000, 'unixepoch', '+45 days'), round(pow(2, 0.5), 9), 1e308 * 10, hex(upper('straße'));"
    "VACUUM;"
    "PRAGMA integrity_check;",

    // Only with this locking mode does the log need no shared mapping.
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
    "UPDATE t SET name = name || id WHERE id % 5 = 0;"
    "PRAGMA wal_checkpoint(TRUNCATE);"
    "SELECT count(DISTINCT name), total(length(name)) FROM t;"
    "PRAGMA integrity_check; PRAGMA page_count;"};

static int print_row(void* unused, int count, char** values, char** names) {
  for (int i = 0; i < count; ++i) {
    printf("%s%c", values[i] != NULL ? values[i] : "NULL", i + 1 < count ? '|' : '\n');
  }
  return 0;
}

int main(void) {
  sqlite3_temp_directory = sqlite3_mprintf(".");
  for (size_t i = 0; i < sizeof sessions / sizeof sessions[0]; ++i) {
    sqlite3* database = NULL;
    if (sqlite3_open("test.db", &database) != SQLITE_OK ||
        sqlite3_exec(database, sessions[i], print_row, NULL, NULL) != SQLITE_OK ||
        sqlite3_close(database) != SQLITE_OK) {
      printf("%s\n", sqlite3_errmsg(database));
      return 1;
    }
  }
  return 0;
}
