# A wheel has one folder for the programs that pip puts on PATH, and one that pip unpacks at the venv's top.
if(SKBUILD)
  set(CMAKE_INSTALL_BINDIR ${SKBUILD_SCRIPTS_DIR})
  set(CMAKE_INSTALL_DATAROOTDIR ${SKBUILD_DATA_DIR}/share)
  set(top ${SKBUILD_DATA_DIR})
else()
  set(top .)
endif()
include(GNUInstallDirs)

# The program writes its own man page and completion script, from the tables that it parses its command line with.
set(man_page ${PROJECT_BINARY_DIR}/cswbuild.1)
set(completion ${PROJECT_BINARY_DIR}/cswbuild.bash)
add_custom_command(OUTPUT ${man_page} ${completion}
                   COMMAND cswbuild man-page > ${man_page}
                   COMMAND cswbuild completion bash > ${completion}
                   DEPENDS cswbuild
                   COMMENT "Writing the man page and the bash completion"
                   VERBATIM)
add_custom_target(manual ALL DEPENDS ${man_page} ${completion})

install(TARGETS cswbuild)
install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME cswbuild)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CSWBUILD_LINKED_LICENCES "" CACHE PATH "A folder with the licences of the libraries that are linked in")
if(CSWBUILD_LINKED_LICENCES)
  install(DIRECTORY ${CSWBUILD_LINKED_LICENCES}/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/linked)
endif()

# The program looks for it in this folder beside its own `bin`, whatever the system calls such folders.
set(CSWBUILD_BUBBLEWRAP "" CACHE FILEPATH "A `bwrap` program to install with cswbuild")
if(CSWBUILD_BUBBLEWRAP)
  install(PROGRAMS ${CSWBUILD_BUBBLEWRAP} DESTINATION ${top}/libexec/cswbuild RENAME bwrap)
endif()
