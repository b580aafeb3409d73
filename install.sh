#!/bin/sh
# Installs sykli into a virtual environment of its own, and links the program into PREFIX/bin.
set -eu

usage() {
  cat <<'TEXT'
usage: install.sh [--prefix DIR] [--python PROGRAM] SOURCE [PLUGIN]...

SOURCE  OWNER/sykli         the latest release on GitHub
        OWNER/sykli@v1.2.3  that release
        https://HOST/PATH   a folder of release files
        DIR                 a checkout
PLUGIN  an optional plugin to add, such as junit or s3

--prefix DIR      Where to install. Default: ~/.local.
--python PROGRAM  A Python 3.11 or later. Default: python3.

Installing a release needs curl.

Exits 0 once sykli is installed, and 2 if not; the last install then stays as it was.
TEXT
}

fail() {
  printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
  exit 2
}

download() {
  curl --fail --silent --show-error --location --proto-redir =https \
    --output "$work/$1" --url "$release/$1" ||
    fail "cannot download $release/$1" "check the name and the version"
}

# Downloads the wheel of distribution $1, checks it, and prints its path.
checked_wheel() {
  # The version is plain, which leaves out the wheel of the core alone.
  entry=$(tr -d '\r' <"$work/SHA256SUMS" |
    grep -E "^[0-9a-f]{64}  $1-[0-9][0-9a-z.]*-py3-none-any\.whl$" | head -n 1)
  [ -n "$entry" ] || fail "the release has no package $1" "check the name against SHA256SUMS"
  wheel=${entry##* }
  download "$wheel"
  actual=$("$python" -I -c 'import hashlib, sys
print(hashlib.file_digest(sys.stdin.buffer, "sha256").hexdigest(), end="")' <"$work/$wheel")
  [ "$actual" = "${entry%% *}" ] ||
    fail "the checksum of $wheel is wrong, so nothing was installed" "do not use this download"
  printf '%s' "$work/$wheel"
}

# Prints the path to install plugin $1 from, or sykli itself if $1 is empty. It is always a path:
# these names must never be looked up in a package index.
package() {
  case $1 in *[!a-z0-9]*) fail "'$1' is not a plugin's name" "see install.sh --help" ;; esac
  if [ -n "$release" ]; then
    checked_wheel "sykli${1:+_$1}"
  else
    folder=$checkout${1:+/contrib/$1}
    [ -f "$folder/pyproject.toml" ] || fail "there is no package in $folder" "check the name"
    printf '%s' "$folder"
  fi
}

# Fails if $1 exists and is not the link to an earlier install (on Windows, its copy).
require_replaceable() {
  [ -e "$1" ] || return 0
  for earlier in "$prefix"/share/sykli/environment.??????/*/"${1##*/}"; do
    if cmp -s "$1" "$earlier"; then return 0; fi
  done
  fail "$1 exists, and install.sh did not put it there" "remove it, or choose another --prefix"
}

prefix=$HOME/.local
python=python3
while [ $# -gt 0 ]; do
  case $1 in
    --prefix | --python)
      [ -n "${2-}" ] || fail "$1 needs a value" "see install.sh --help"
      if [ "$1" = --prefix ]; then prefix=$2; else python=$2; fi
      shift 2
      ;;
    -h | --help) usage && exit ;;
    -*) fail "there is no option $1" "see install.sh --help" ;;
    *) break ;;
  esac
done
[ $# -gt 0 ] || { usage >&2 && exit 2; }

release=''
if [ -d "$1" ]; then
  checkout=$(CDPATH='' cd -- "$1" && pwd)
  [ -d "$checkout/sykli_core" ] || fail "$1 is not a checkout of sykli" "see install.sh --help"
elif printf '%s' "$1" | grep -Eq '^(https://|http://127\.0\.0\.1(:[0-9]+)?(/|$))'; then
  release=${1%/}
elif printf '%s' "$1" | grep -Eq '^[A-Za-z0-9][A-Za-z0-9-]*/[A-Za-z0-9_.-]+(@[A-Za-z0-9_.-]+)?$'; then
  case $1 in
    *@*) release=https://github.com/${1%@*}/releases/download/${1#*@} ;;
    *) release=https://github.com/$1/releases/latest/download ;;
  esac
else
  fail "$1 is not a folder, an https address or OWNER/sykli" "see install.sh --help"
fi
shift

"$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
  fail "$python is not Python 3.11 or later" "install one, and name it with --python"

require_replaceable "$prefix/bin/sykli"
require_replaceable "$prefix/bin/sykli.exe"

work=$(mktemp -d)
unfinished=''
trap 'rm -rf "$work" ${unfinished:+"$unfinished"}' EXIT
trap 'exit 130' HUP INT TERM

[ -z "$release" ] || download SHA256SUMS
# Turns the plugins' names into the paths of all packages.
names=$#
for name in '' "$@"; do
  path=$(package "$name")
  set -- "$@" "$path"
done
shift "$names"

# Each install gets a new environment, so that a failure leaves the last install working.
mkdir -p "$prefix/bin" "$prefix/share/sykli" ||
  fail "cannot write to $prefix" "choose another --prefix"
prefix=$(CDPATH='' cd -- "$prefix" && pwd)
unfinished=$(mktemp -d "$prefix/share/sykli/environment.XXXXXX") ||
  fail "cannot write to $prefix" "choose another --prefix"
"$python" -I -m venv "$unfinished" >&2 ||
  fail "cannot make a virtual environment" "on Debian and Ubuntu, install python3-venv"
programs=$unfinished/bin suffix=''
[ -d "$programs" ] || programs=$unfinished/Scripts suffix=.exe
"$programs/python" -P -m pip install --quiet --disable-pip-version-check "$@" >&2 ||
  fail "pip could not install sykli" "see its message above"
version=$("$programs/sykli" --version) ||
  fail "the installed sykli does not start" "see its message above"
chmod go+rx "$unfinished"
ln -sf "$programs/sykli$suffix" "$prefix/bin/sykli$suffix" ||
  fail "cannot write to $prefix/bin" "choose another --prefix"
current=$unfinished unfinished=''
for old in "$prefix"/share/sykli/environment.??????; do
  [ "$old" = "$current" ] || rm -rf "$old"
done
printf 'installed %s as %s\n' "$version" "$prefix/bin/sykli$suffix"
