#pragma once

#include <boost/json/array.hpp>
#include <boost/json/value.hpp>
#include <optional>
#include <string>

// What the JSON writers share.
namespace rocescope::report {

template <typename Range, typename Convert>
boost::json::array array_of(const Range& range, Convert convert) {
  boost::json::array array;
  for (const auto& each : range) array.emplace_back(convert(each));
  return array;
}

template <typename Range>
boost::json::array array_of(const Range& range) {
  return boost::json::array(range.begin(), range.end());
}

template <typename Value>
boost::json::value or_null(const std::optional<Value>& value) {
  return value ? boost::json::value(*value) : boost::json::value();
}

inline boost::json::value text_or_null(const std::string& text) {
  return text.empty() ? boost::json::value() : boost::json::value(text);
}

}  // namespace rocescope::report
