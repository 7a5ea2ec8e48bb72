# shellcheck shell=bash
# bash completion for rocescope. It reads the commands and options from --help; bash itself completes file names.
_rocescope() {
  local program=$1 current=$2 previous=$3 words=
  if [ "$COMP_CWORD" -eq 1 ]; then
    words=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z]\+\) .*/\1/p')
  elif [[ $current == -* ]]; then
    words=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(-. \[ \)\?\(--[a-z-]\+\).*/\2/p')
  else
    case $previous in
      --format | -f)
        words=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -e ' --format ' |
          grep -owE 'text|json|csv|junit|html')
        ;;
      --fail-on) words='failed recovered' ;;
      --interface | -i) words=$(ls /sys/class/net) ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _rocescope rocescope
