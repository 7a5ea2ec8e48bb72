#include "tests/support/recording.h"

#include "libdecode/capture/reader.h"
#include "libdecode/capture/writer.h"
#include "libdecode/diagnose/run/diagnose.h"

namespace rocescope::test {

Recording load(const std::filesystem::path& path) {
  Recording recording;
  const auto source = capture::open_capture(path);
  for (capture::FrameBatch batch; source->next(batch);) {
    for (const wire::Frame& frame : batch.frames)
      recording.push_back({frame.time, {frame.bytes.begin(), frame.bytes.end()}, frame.wire_length, frame.link});
  }
  return recording;
}

std::string save(const Recording& recording, const std::string& path) {
  capture::Writer writer(path, recording.empty() ? wire::LinkType::kEthernet : recording.front().link);
  for (const Recorded& recorded : recording) writer.write(recorded.frame());
  writer.close();
  return path;
}

result::CaptureReport analyze(std::span<const wire::Packet> packets) {
  flow::Tracker tracker;
  tracker.add(packets);
  return diagnose::diagnose(tracker);
}

result::CaptureReport analyze(const Recording& recording, const site::Context* context, flow::Observer* observer) {
  flow::Tracker tracker(context, observer);
  for (wire::FrameNumber number = 0; const Recorded& recorded : recording) tracker.add(recorded.packet(++number));
  tracker.finish();
  return diagnose::diagnose(tracker, context);
}

}  // namespace rocescope::test
