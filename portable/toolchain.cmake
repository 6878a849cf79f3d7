# Libraries and headers come from the folder that libraries.sh fills, never from the machine.
set(CMAKE_FIND_ROOT_PATH $ENV{PORTABLE_LIBRARIES})
set(CMAKE_PREFIX_PATH $ENV{PORTABLE_LIBRARIES})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# What the static libraries need of an old glibc.
set(CMAKE_C_STANDARD_LIBRARIES_INIT "-pthread -ldl -lrt")
set(CMAKE_CXX_STANDARD_LIBRARIES_INIT "-pthread -ldl -lrt")
set(CMAKE_SKIP_RPATH ON)
