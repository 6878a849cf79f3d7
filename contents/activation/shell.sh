# shellcheck shell=bash
# Prepares a shell for an environment's activation scripts. It reports on descriptor 9, in records that end with NUL.
#
# A build wants the scripts' variables and none of their other effects. This guards against what scripts commonly do,
# and not against one that means harm: the environment's code is trusted, as its Python is.

# shellcheck disable=SC2317  # The scripts and the trap call these functions.

exec 9>&1 >/dev/null

for cswbuild_name in chmod cp install ln mkdir mv rm rmdir ssh-agent tee touch; do
  eval "$cswbuild_name() { :; }"
done

# These answer differently in each run, which gives away the values that were made of them.
for cswbuild_name in date hostname id logname mktemp nproc whoami; do
  eval "$cswbuild_name() { echo $$; }"
done

# Takes a script's path and its next command, and fails if that is to be passed over. A program whose output the script
# takes does run. This uses no regular expression, since that would overwrite the script's `BASH_REMATCH`.
cswbuild_may_run() {
  [[ $1 == */* ]] || return 0
  if [[ $1 != "${cswbuild_script-}" ]]; then
    cswbuild_script=$1
    [[ $1 == /* ]] && printf '+%s\0' "$1" >&9
  fi
  local program=${2%% *}
  case $program in
    echo | printf | cat | sed | :)
      [[ $2 != 'sed -i'* && $2 != *' > '[\"\$/~]* && $2 != *' >> '* ]]
      return
      ;;
    *=* | '[' | test | true | false | pwd | awk | cut | grep | head | ls | sort | tail | tr | uname | which) return 0 ;;
  esac
  if ((BASH_SUBSHELL == 0)) && ! declare -F -- "$program" >/dev/null &&
    { [[ $program == [\"\$]* ]] || type -P -- "$program" >/dev/null; }; then
    printf '!\0' >&9
    return 1
  fi
  return 0
}

cswbuild_end_step() {
  set +eu
  cswbuild_script=
  /usr/bin/env -0 >&9
  printf '.\0' >&9
  printf '\0' >&2
}

# The `&&` keeps a refusal from ending a script that has `set -e`.
shopt -s extdebug
trap 'cswbuild_may_run "${BASH_SOURCE[0]-}" "$BASH_COMMAND" && :' DEBUG
