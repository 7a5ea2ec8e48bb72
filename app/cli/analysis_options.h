#pragma once

#include "app/cli/options.h"
#include "libdecode/session/analyze.h"

// What the commands that read captures have in common.
namespace rocescope::cli {

inline constexpr Option kContextOption{"context", "FILE", "QP attributes and memory regions, as YAML or JSON"};
inline constexpr Option kLogOption{"log", "FILE", "a program's or kernel's log with RDMA errors; may be repeated"};
inline constexpr Option kProfileOption{"profile", "NAME|FILE",
                                       "the device: generic (default), rdma-ip, softroce, connectx, or a YAML file"};
inline constexpr Option kUdpPortOption{"udp-port", "PORT", "take this UDP port as RoCEv2, beside 4791"};
inline constexpr Option kJobsOption{"jobs,j", "N",
                                    "threads to use (default: one for each core); the result is the same"};
inline constexpr Option kOutputOption{"output,o", "FILE", "write the result to FILE instead of standard output"};

// Reads the files that the options name, and prints the logs' warnings.
session::Settings read_settings(const Options& options);

std::optional<wire::Address> host_option(const Options& options, const std::string& name);

// Prints the capture's error and warnings on standard error. kTrouble if it has an error.
ExitStatus report_problems(const result::CaptureReport& capture);

}  // namespace rocescope::cli
