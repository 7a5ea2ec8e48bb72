#!/usr/bin/env bash
# Usage: make-man-page.sh PROGRAM PAGE. The page is made of the program's own help, so that it cannot fall behind.
set -euo pipefail
program=$1

{
  cat <<END
.TH ROCESCOPE 1 "" "$("$program" --version)" "User Commands"
.SH NAME
rocescope \\- find the root cause of RDMA failures in packet captures
.SH SYNOPSIS
.B rocescope
.I COMMAND
.RI [ ARGUMENTS ]
.SH DESCRIPTION
.B rocescope
reads captures of RoCEv2, RoCEv1 and InfiniBand, and says which QP failed, why, which frames prove it, and what to do.
Results go to standard output; progress and warnings to standard error.
END
  for command in $("$program" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p'); do
    printf '.SH "ROCESCOPE %s"\n.nf\n' "${command^^}"
    "$program" "$command" --help | sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/^[.']/\\\\\&&/"
    echo .fi
  done
  printf '.SH "SEE ALSO"\n.BR tcpdump (8),\n.BR dumpcap (1),\nand the manual in share/doc/rocescope.\n'
} >"$2.part"
mv "$2.part" "$2"
