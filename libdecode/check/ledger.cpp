#include "libdecode/check/ledger.h"

#include <fmt/core.h>

#include <utility>

namespace rocescope::check {
namespace {

constexpr std::size_t kMostOfOneKind = 10;
constexpr std::size_t kRecentInvalidations = 1 << 15;

// Why the capture cannot bear a violation out; empty if it can.
std::string_view doubt_about(Needs needs, Nanoseconds margin, const flow::Quality& quality) {
  if ((needs & kComplete) != 0 && !quality.is_complete())
    return "an apparent violation is withheld, since the capture missed packets";
  if ((needs & kOrdered) != 0 && !quality.is_ordered())
    return "an apparent violation is withheld, since the capture is out of order";
  if ((needs & kNoRestart) != 0)
    return "an apparent violation is withheld, since the QPs may have been connected again";
  if (margin <= quality.tick) return "an apparent violation is withheld, since the capture's clock is too coarse";
  return {};
}

}  // namespace

Violation violation_of(Rule rule, Side side, const wire::Endpoint& guilty, const wire::Endpoint& peer,
                       const wire::Segment& packet, std::string expected, std::string actual) {
  const nic::Wrapper frontend =
      side == Side::kRequester ? nic::Wrapper::kRequesterFrontend : nic::Wrapper::kResponderFrontend;
  return {rule,
          packet.frame,
          side,
          info_of(rule).wrapper.value_or(frontend),
          guilty,
          peer,
          packet.psn,
          std::move(expected),
          std::move(actual)};
}

void Ledger::list(Violation violation) {
  const SeriesKey key = series_of(violation);
  if (const auto found = series_.find(key); found != series_.end()) {
    Series& series = found->second;
    // A late pairing makes the checker follow packets a second time.
    if (violation.frame <= series.last_frame && violation.rule != Rule::kAccessNotRefused) return;
    series.last_frame = violation.frame;
    Violation& latest = findings_.violations[series.index];
    if (info_of(violation.rule).systematic || latest.psn == violation.psn || series.listed == kMostOfOneKind) {
      latest.repeats += 1 + violation.repeats;
      return;
    }
  }
  if (findings_.violations.size() == kMostViolations) {
    ++findings_.unlisted;
    return;
  }
  Series& series = series_[key];
  series = {findings_.violations.size(), series.listed + 1, violation.frame};
  findings_.violations.push_back(std::move(violation));
  if (on_violation_) on_violation_(findings_.violations.back());
}

void Ledger::report(Violation violation, Needs needs, Nanoseconds margin) {
  const SeriesKey key = series_of(violation);
  const auto earlier = held_series_.find(key);
  if (earlier != held_series_.end() && info_of(violation.rule).systematic) {
    Series& series = earlier->second;
    if (violation.frame <= std::exchange(series.last_frame, std::max(series.last_frame, violation.frame))) return;
    // So that a fault in every packet does not crowd out the others.
    if (Held& latest = held_[series.index]; (latest.needs & ~needs) == 0) {
      ++latest.violation.repeats;
      latest.margin = std::max(latest.margin, margin);
      return;
    }
  }
  const bool has_room = held_.size() < kMostViolations;
  // A series stays in order, so none overtakes one that waits.
  if (needs == kNothing && (earlier == held_series_.end() || !has_room)) return list(std::move(violation));
  if (!has_room) return;
  held_series_[key] = {.index = held_.size(), .last_frame = violation.frame};
  held_.push_back({std::move(violation), needs, margin});
}

void Ledger::report_if_repeated(Violation violation) {
  if (first_times_.size() == kMostViolations) return;
  const auto [entry, is_new] = first_times_.try_emplace(series_of(violation));
  std::optional<Violation>& first = entry->second;
  if (is_new) {
    first = std::move(violation);
  } else if (!first || first->frame < violation.frame) {
    if (first) report(*std::exchange(first, std::nullopt), kFaithful);
    report(std::move(violation), kFaithful);
  }
}

void Ledger::report_unless_regions_changed(Violation violation, const wire::Segment& request, Key key) {
  const std::uint32_t rkey = request.rkey;
  const wire::Address host = violation.guilty.host;
  if (accesses_.size() == kMostViolations || (key == Key::kUnlisted && refusing_hosts_.contains(host))) return;
  if (const auto died = invalidated_.find({host, rkey}); died != invalidated_.end() && died->second > request.frame)
    return;
  const auto [entry, is_new] = accesses_.try_emplace({host, rkey}, Access{std::move(violation), key});
  if (!is_new) ++entry->second.violation.repeats;
}

// The answer to an access may come after the SEND that invalidates its key, so recent invalidations are kept.
void Ledger::on_invalidation(const wire::Address& host, std::uint32_t rkey, FrameNumber frame) {
  accesses_.erase({host, rkey});
  if (invalidated_.size() >= 2 * kRecentInvalidations) {
    std::erase_if(invalidated_, [&](const auto& each) { return each.second <= middle_invalidation_; });
    middle_invalidation_ = frame;
  }
  if (invalidated_.size() <= kRecentInvalidations) middle_invalidation_ = frame;
  invalidated_[{host, rkey}] = frame;
}

void Ledger::on_refusal(const wire::Endpoint& responder, std::optional<std::uint32_t> rkey) {
  refusing_hosts_.insert(responder.host);
  for (auto each = accesses_.lower_bound({responder.host, 0});
       each != accesses_.end() && each->first.first == responder.host;) {
    const bool is_excused =
        each->second.key == Key::kUnlisted || rkey.value_or(each->first.second) == each->first.second;
    each = is_excused ? accesses_.erase(each) : std::next(each);
  }
}

void Ledger::note(std::string_view cause, FrameNumber frame, std::string_view summary, std::uint64_t count) {
  auto note = std::ranges::find(findings_.notes, cause, &Note::cause);
  if (note == findings_.notes.end())
    note = findings_.notes.insert(note, {std::string(cause), frame, 0, std::string(summary)});
  note->frame = std::min(note->frame, frame);
  note->count += count;
}

void Ledger::lacks(Rule rule, std::string_view reason) {
  std::string_view& known = lacking_.at(static_cast<std::size_t>(rule));
  if (known.empty()) known = reason;
}

void Ledger::release(Held held, const flow::Quality& quality) {
  const Violation& violation = held.violation;
  const auto broke = [&](Rule rule) { return series_.contains({rule, violation.guilty.host, violation.peer}); };
  // The packet was not left out but unreadable, which is one fault and not two.
  if (violation.rule == Rule::kPsnSkipped &&
      std::ranges::any_of(std::array{Rule::kIcrc, Rule::kOpcode, Rule::kHeaderLength, Rule::kFixedField}, broke))
    return;
  const std::string_view doubt = doubt_about(held.needs, held.margin, quality);
  if (doubt.empty()) return list(std::move(held.violation));
  // This says more than any missing input.
  lacking_.at(static_cast<std::size_t>(violation.rule)) = doubt;
}

Findings Ledger::finish(flow::Quality quality) {
  quality.early_answers -= std::min(quality.early_answers, explained_answers_);
  for (const auto& [key, once] : first_times_) {
    if (!once || series_.contains(key) || held_series_.contains(key)) continue;
    note(fmt::format("unconfirmed_{}", info_of(once->rule).name), once->frame,
         fmt::format("Expected: {}. Actual: {}. It happened once, and a frame that the capture missed would explain "
                     "it; a complete capture at the {} (--at) decides.",
                     once->expected, once->actual, once->side == Side::kRequester ? "requester" : "responder"));
  }
  for (auto& [key, access] : accesses_) {
    if (access.key != Key::kListedAndMayBeRefusedUnseen || access.violation.repeats == 0 ||
        lawful_keys_.contains(key)) {
      release({std::move(access.violation), kComplete}, quality);
      continue;
    }
    note("region_contradicted", access.violation.frame,
         fmt::format("The context allows no access that rkey {:#x} was used for, yet they were served. Either the "
                     "responder does not check them, or the region changed later and the capture lacks the refusal; "
                     "a complete capture (--at) decides.",
                     key.second),
         access.violation.repeats + 1);
  }
  for (Held& held : held_) release(std::move(held), quality);

  std::ranges::stable_sort(findings_.violations, {}, &Violation::frame);
  for (std::size_t rule = 0; rule < kRuleCount; ++rule) {
    if (!lacking_[rule].empty())
      findings_.not_checked.push_back({static_cast<Rule>(rule), std::string(lacking_[rule])});
  }
  return std::move(findings_);
}

}  // namespace rocescope::check
