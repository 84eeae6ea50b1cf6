add_subdirectory(scan)
