// Fills, indexes, joins and updates a database in memory. SQLite is built with no operating system under it.
#include <sqlite3.h>
#include <stddef.h>
#include <string.h>

#include "bench/native/workload.h"

static int no_randomness(sqlite3_vfs* system, int size, char* bytes) {
  memset(bytes, 0, size);
  return size;
}

int sqlite3_os_init(void) {
  static sqlite3_vfs nothing = {.iVersion = 1, .mxPathname = 64, .zName = "nothing", .xRandomness = no_randomness};
  return sqlite3_vfs_register(&nothing, 1);
}

int sqlite3_os_end(void) { return SQLITE_OK; }

static int add_row(void* total, int columns, char** values, char** names) {
  for (int column = 0; column < columns; ++column) {
    *(uint64_t*)total = *(uint64_t*)total * 31 + digest((unsigned char*)values[column], strlen(values[column]));
  }
  return 0;
}

static const char kScript[] =
    "CREATE TABLE item(id INTEGER PRIMARY KEY, kind INTEGER, name TEXT, price INTEGER);"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)"
    "  INSERT INTO item SELECT i, i * 7919 % 101, printf('item %d', i * 104729 % 10007), i * 31 % 997 FROM n;"
    "CREATE INDEX by_name ON item(name);"
    "SELECT kind, count(*), sum(price), max(name) FROM item GROUP BY kind ORDER BY 3, 1;"
    "SELECT count(*), sum(b.price) FROM item a JOIN item b ON b.name = 'item ' || a.id WHERE a.name LIKE '%1%';"
    "UPDATE item SET price = price + 1, name = name || 'x' WHERE kind < 30;"
    "DELETE FROM item WHERE price % 5 = 0;"
    "SELECT name FROM item ORDER BY price, id LIMIT 500;";

uint64_t workload(const unsigned char* input, uint32_t length) {
  sqlite3* database = NULL;
  uint64_t total = 1;
  const int done = sqlite3_open(":memory:", &database) == SQLITE_OK &&
                   sqlite3_exec(database, kScript, add_row, &total, NULL) == SQLITE_OK;
  sqlite3_close(database);
  return done ? total : 0;
}
