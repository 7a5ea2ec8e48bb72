// Usage: fuzzer --target=NAME [--seeds=FOLDER | LIBFUZZER'S ARGUMENTS]
// With --seeds it only writes the target's seeds. Without a target it lists them.
#include <algorithm>
#include <array>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <random>

#include "libdecode/base/bytes.h"
#include "tests/fuzz/targets.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace rocescope::test {
namespace {

namespace json = boost::json;
using Record = std::vector<std::uint8_t>;
constexpr std::size_t kFileHeader = 24;
constexpr std::size_t kRecordHeader = 16;
constexpr std::size_t kBth = kRecordHeader + 42;  // Behind Ethernet, IPv4 and UDP, as in most seeds.

const FuzzTarget* target = nullptr;

std::vector<Record> records_of(std::string_view bytes) {
  Bytes rest(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  std::vector<Record> records;
  while (rest.size() >= kRecordHeader) {
    const std::size_t size = kRecordHeader + load_native<std::uint32_t>(rest, 8);
    if (size > rest.size()) break;
    records.emplace_back(rest.begin(), rest.begin() + size);
    rest = rest.subspan(size);
  }
  return records;
}

// What networks and faulty devices do. Changes to single bytes seldom get there.
void change(std::vector<Record>& records, std::minstd_rand& random) {
  const auto one = records.begin() + random() % records.size();
  const auto run_end = one + 1 + random() % std::min<std::size_t>(records.end() - one, 8);
  const auto other = records.begin() + random() % records.size();
  const auto add_at = [&](std::size_t at, auto last, std::uint8_t amount) {
    for (auto record = one; record != last; ++record) {
      if (at < record->size()) (*record)[at] += amount;
    }
  };
  switch (random() % 9) {
    case 0: records.erase(one, run_end); break;
    case 1: std::iter_swap(one, other); break;
    case 2: {
      const std::vector<Record> run(one, run_end);
      for (auto at = other - records.begin(), times = 1L << random() % 5; times > 0; --times)
        records.insert(records.begin() + at, run.begin(), run.end());
      break;
    }
    case 3: add_at(random() % 8, records.end(), random()); break;               // The time.
    case 4: add_at(kBth + 9 + random() % 3, run_end, random() % 9 - 4); break;  // The PSN.
    case 5: add_at(kBth + 7, run_end, 1 + random() % 2); break;                 // The QP.
    case 6: add_at(kBth + random() % 2 * 12, one + 1, random()); break;         // The opcode or the syndrome.
    default:
      if (const std::size_t size = one->size() - kRecordHeader; size > 0)
        LLVMFuzzerMutate(one->data() + kRecordHeader, size, size);
  }
}

std::string changed_pcap(std::string_view file, std::minstd_rand& random) {
  if (file.size() < kFileHeader) return {};
  std::vector<Record> records = records_of(file.substr(kFileHeader));
  if (records.empty()) return {};
  change(records, random);
  std::string changed(file.substr(0, kFileHeader));
  for (const Record& record : records) changed.append(record.begin(), record.end());
  return changed;
}

// Beside a power of two.
std::uint64_t edge_number(std::minstd_rand& random) {
  constexpr std::array kPowers{0, 1, 2, 3, 8, 16, 24, 31, 32, 40, 62, 63};
  return (std::uint64_t{1} << kPowers[random() % kPowers.size()]) + random() % 4 - 2;
}

std::string changed_text(std::string_view text, std::minstd_rand& random) {
  const std::size_t at = text.find_first_of("0123456789", random() % (text.size() + 1));
  if (at == std::string_view::npos || random() % 2 == 0) return {};
  return std::string(text).replace(at, text.find_first_not_of("0123456789", at) - at,
                                   std::to_string(edge_number(random)));
}

void list_values(json::value& value, std::vector<json::value*>& values) {
  values.push_back(&value);
  if (json::array* list = value.if_array()) {
    for (json::value& item : *list) list_values(item, values);
  } else if (json::object* members = value.if_object()) {
    for (auto& member : *members) list_values(member.value(), values);
  }
}

std::string changed_json(std::string_view text, std::minstd_rand& random) {
  boost::system::error_code error;
  json::value root = json::parse(text, error);
  if (error) return {};
  std::vector<json::value*> values;
  list_values(root, values);
  json::value& value = *values[random() % values.size()];
  json::array* list = value.if_array();
  if (random() % 8 == 0) {
    value = nullptr;
  } else if (list != nullptr && !list->empty()) {
    random() % 2 == 0 ? list->pop_back() : list->push_back(json::value(list->front()));
  } else if (value.is_number() && random() % 2 == 0) {
    value = static_cast<std::int64_t>(random() % 4 == 0 ? -edge_number(random) : edge_number(random));
  } else if (value.is_string() && random() % 2 == 0) {
    value = random() % 2 == 0 ? "" : "\x1b<&\"=";
  } else {
    if (!value.is_null())
      std::erase_if(values, [&](const json::value* other) { return other->kind() != value.kind(); });
    value = json::value(*values[random() % values.size()]);
  }
  return json::serialize(root);
}

// Empty to leave the change to libFuzzer.
std::string changed(std::string_view input, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 8 == 0) return {};
  switch (target->shape) {
    case FuzzTarget::Shape::kPcap: return changed_pcap(input, random);
    case FuzzTarget::Shape::kText: return changed_text(input, random);
    case FuzzTarget::Shape::kJson: return changed_json(input, random);
    default: return {};
  }
}

// Whether to go on and fuzz.
bool start(std::span<char*> arguments) {
  std::string folder;
  for (const std::string_view argument : arguments) {
    if (argument.starts_with("--seeds=")) folder = argument.substr(std::strlen("--seeds="));
    for (const FuzzTarget& each : fuzz_targets()) {
      if (argument == "--target=" + std::string(each.name)) target = &each;
    }
  }
  if (target == nullptr) {
    for (const FuzzTarget& each : fuzz_targets()) std::cout << each.name << std::endl;
  } else if (!folder.empty()) {
    for (int number = 0; const std::string& seed : target->seeds())
      std::ofstream(folder + "/seed-" + std::to_string(++number), std::ios::binary) << seed;
  }
  return target != nullptr && folder.empty();
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  if (!start({*arguments, static_cast<std::size_t>(*count)})) std::_Exit(*count > 1 && target == nullptr ? 2 : 0);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most, unsigned seed) {
  const std::string result = changed({reinterpret_cast<const char*>(data), size}, seed);
  return result.empty() ? LLVMFuzzerMutate(data, size, most) : result.copy(reinterpret_cast<char*>(data), most);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace rocescope::test
