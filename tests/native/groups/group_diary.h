#pragma once

// Adds to the diary, and gives all of it.
__attribute__((visibility("default"))) const char* group_note(const char* word);
