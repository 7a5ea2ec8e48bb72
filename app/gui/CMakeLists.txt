find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets Svg)
include(GNUInstallDirs)

# All but main(), which the tests and the benchmark replace.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(rocescope_window STATIC ${sources})
set_target_properties(rocescope_window PROPERTIES AUTOMOC ON)
qt_add_resources(rocescope_window icon PREFIX / BASE resources FILES resources/rocescope.svg)
target_link_libraries(rocescope_window PUBLIC rocescope::decode Qt6::Widgets PRIVATE Qt6::Svg)

add_executable(rocescope-gui main.cpp)
target_compile_definitions(rocescope-gui PRIVATE ROCESCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(rocescope-gui PRIVATE rocescope_window)

add_executable(gui_bench ${PROJECT_SOURCE_DIR}/tests/bench/gui_bench.cpp)
set_target_properties(gui_bench PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${ROCESCOPE_TESTS}>>)
target_link_libraries(gui_bench PRIVATE rocescope_window)

# The program looks for the samples in ../share, in the build tree as when installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/rocescope)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/captures ${PROJECT_BINARY_DIR}/share/rocescope/captures SYMBOLIC)
install(TARGETS rocescope-gui COMPONENT gui)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/captures DESTINATION share/rocescope COMPONENT gui)
install(FILES resources/rocescope.desktop DESTINATION share/applications COMPONENT gui)
install(FILES resources/rocescope.svg DESTINATION share/icons/hicolor/scalable/apps COMPONENT gui)
