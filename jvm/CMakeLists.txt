add_subdirectory(boundary)
add_subdirectory(agent)
add_subdirectory(guard)
add_subdirectory(launcher)
