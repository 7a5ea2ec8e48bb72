file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(rocescope_decode STATIC ${sources})
add_library(rocescope::decode ALIAS rocescope_decode)
# The Wireshark plugin links it into a shared module.
set_target_properties(rocescope_decode PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(rocescope_decode PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_compile_features(rocescope_decode PUBLIC cxx_std_20)
target_link_libraries(rocescope_decode
  PUBLIC Boost::headers fmt::fmt Threads::Threads
  PRIVATE Boost::json PkgConfig::YAML PkgConfig::PCAP PkgConfig::ISAL PkgConfig::CODECS BZip2::BZip2)
