file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(rocescope ${sources})
target_compile_definitions(rocescope PRIVATE ROCESCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(rocescope PRIVATE rocescope::decode Boost::program_options)
