#pragma once

#include <string>

#include "libdecode/site/context.h"
#include "libdecode/site/yaml.h"

// Context files, as docs/context.md describes them. Reading throws FileError.
namespace rocescope::site {

Context read_context(const Yaml& file);
inline Context load_context(const std::string& path) { return read_context(Yaml::load(path)); }
std::string context_yaml(const Context& context);

// The parts that profiles and scenarios share with them.
wire::Address read_host(const Yaml& value);
std::uint32_t read_access(const Yaml& value);
QpSettings read_qp_settings(const Yaml& map);
// `others` and the keys that read_qp_settings takes, for Yaml::allow_keys.
std::vector<std::string_view> with_qp_setting_keys(std::vector<std::string_view> others);

}  // namespace rocescope::site
