# shellcheck shell=bash
# Completion for cswbuild, for bash 4.2 or later. It needs no bash-completion package.
# The functions share the local variables of `_cswbuild`.

# Sets `found` to the words that the table has for a key, and fails if it has none.
_cswbuild_look_up() {
  case $* in
    # `cswbuild completion` puts the table here.
    *) found= ;;
  esac
  [[ $found ]]
}

# Splits the line before the cursor into `words` and the unfinished `word`, without their quotes. COMP_WORDS will not
# do, because it is also split at each `=` and `:`. `kept` is the start of `word` that readline will not replace.
_cswbuild_split_line() {
  local line=${COMP_LINE:0:COMP_POINT} quote='' kept_unquoted='' i c
  for ((i = 0; i < ${#line}; i++)); do
    c=${line:i:1}
    if [[ $c == "$quote" ]]; then
      quote='' kept=$kept_unquoted
    elif [[ $c == \\ && $quote != \' ]]; then
      i=$((i + 1))
      word+=${line:i:1}
    elif [[ $quote ]]; then
      word+=$c
    elif [[ $c == [\"\'] ]]; then
      quote=$c kept_unquoted=$kept kept=$word
    elif [[ $c == [[:space:]] ]]; then
      [[ -z $word ]] || words+=("$word")
      word='' kept=''
    else
      # Readline breaks a word before `@` and `$`, and after the other characters.
      [[ ${COMP_WORDBREAKS-} != *"$c"* ]] || kept=$word${c#[@$]}
      word+=$c
    fi
  done
}

# Finds the `command`, the number of its `operands`, and the `option` that waits for a value.
# Fails once the words belong to another program.
_cswbuild_read_words() {
  local each
  for each in "${words[@]:1}"; do
    if [[ $each == -- ]]; then
      return 1
    elif [[ $option ]]; then
      option=
    elif [[ $each == -* ]]; then
      ! _cswbuild_look_up value "${each//_/-}" || option=${each//_/-}
    elif [[ -z $command ]]; then
      command=$each
    elif [[ $command == exec && $each != True && $each != False ]]; then
      return 1
    else
      operands=$((operands + 1))
    fi
  done
}

# Offers those of the words $2 that complete `word`, which starts with $1.
_cswbuild_offer_words() {
  local each list
  read -ra list <<<"$2"
  for each in ${list[@]+"${list[@]}"}; do
    [[ $1$each != "$word"* ]] || offers+=("$1$each")
  done
}

# Offers the paths that complete `word`, which starts with $1. $2 is DIR or FILE.
_cswbuild_offer_paths() {
  local typed=${word#"$1"} start path variable=''
  start=$typed
  [[ $typed != \~/* ]] || variable=HOME
  [[ ! $typed =~ ^\$([A-Za-z_][A-Za-z_0-9]*)/ ]] || variable=${BASH_REMATCH[1]}
  if [[ $variable ]]; then
    start=${!variable-}/${typed#*/}
    # Readline would quote the `$`, and the shell expands `~` only at the start of a word.
    [[ $word == \~* ]] || typed=$start
  fi
  while IFS= read -rd '' path; do
    [[ -d $path || ($2 == FILE && -e $path) ]] || continue
    offers+=("$1$typed${path#"$start"}")
    has_paths=1
    # Readline marks a folder itself if it is given the whole path, and nothing more.
    [[ ! -d $path || $kept == "$1" ]] || offers[${#offers[@]} - 1]+=/
  done < <(
    set +f
    shopt -u failglob nocaseglob
    printf '%s\0' "$start"*
  )
}

# Offers what completes `word`, which starts with $1, in each of the forms that were `found`.
_cswbuild_offer_forms() {
  local form forms
  read -ra forms <<<"$found"
  for form in "${forms[@]}"; do
    case $form in
      DIR | FILE) _cswbuild_offer_paths "$1" "$form" ;;
      DIR,DIR) _cswbuild_offer_paths "$([[ $word == *,* ]] && echo "${word%,*}," || echo "$1")" DIR ;;
      [[:lower:]]*:*)
        if [[ $word == "$1${form%:*}:"* ]]; then
          _cswbuild_offer_paths "$1${form%:*}:" "${form#*:}"
        else
          _cswbuild_offer_words "$1" "${form%:*}:"
        fi
        ;;
      [[:lower:]]*) _cswbuild_offer_words "$1" "$form" ;;
    esac
  done
}

_cswbuild_find_offers() {
  local flag=${word%%=*}
  if [[ $option ]]; then
    _cswbuild_look_up value "$option" && _cswbuild_offer_forms ''
  elif [[ $word == --*=* ]]; then
    { _cswbuild_look_up value "${flag//_/-}" || _cswbuild_look_up switch "${flag//_/-}"; } && _cswbuild_offer_forms "$flag="
  elif [[ $word != -* && -z $command ]]; then
    _cswbuild_look_up operand help 1 && _cswbuild_offer_words '' "$found help"
  elif [[ $word != -* ]] && _cswbuild_look_up operand "$command" $((operands + 1)); then
    _cswbuild_offer_forms ''
  elif _cswbuild_look_up options "${command:-build}"; then
    [[ $command ]] || found+=' --version'
    _cswbuild_offer_words '' "$found"
    ((${#offers[@]})) || { _cswbuild_look_up opposites "${command:-build}" && _cswbuild_offer_words '' "$found"; }
  fi
}

_cswbuild() {
  local IFS=' ' words=() word='' kept='' command='' operands=0 option='' found='' offers=() has_paths='' offer
  COMPREPLY=()
  _cswbuild_split_line
  if ! _cswbuild_read_words; then
    compopt -o default 2>/dev/null
    return 0
  fi
  _cswbuild_find_offers
  for offer in ${offers[@]+"${offers[@]}"}; do
    COMPREPLY+=("${offer#"$kept"}")
    [[ $offer != *[:/] ]] || compopt -o nospace 2>/dev/null
  done
  [[ -z $has_paths ]] || compopt -o filenames 2>/dev/null
  return 0
}

complete -F _cswbuild cswbuild
