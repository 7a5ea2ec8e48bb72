# The library's public headers. Those that they include are installed too, and no others.
set(headers
  capture/reader.h report/analyze/json.h report/analyze/text.h report/check/check_report.h
  session/analyze.h session/analyze_taps.h session/check_file.h session/session.h)

set(installed)
cmake_path(ABSOLUTE_PATH header_dir BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
while(headers)
  list(POP_FRONT headers header)
  list(APPEND installed ${header})
  set(source "${CMAKE_CURRENT_LIST_DIR}/../libdecode/${header}")
  cmake_path(GET header PARENT_PATH folder)
  file(INSTALL "${source}" DESTINATION "${header_dir}/libdecode/${folder}")
  file(STRINGS "${source}" included REGEX "^#include \"libdecode/")
  list(TRANSFORM included REPLACE "^#include \"libdecode/([^\"]+)\".*" "\\1")
  list(APPEND headers ${included})
  list(REMOVE_ITEM headers ${installed})
endwhile()
