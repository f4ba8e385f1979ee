# shellcheck shell=bash
# Sourced by the other scripts: installs what they need, under .cache unless it is a system package.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=$(realpath -m "$root/.cache")
target=${CARGO_TARGET_DIR:-$root/target}
export root cache target
export PATH=$PATH:/usr/sbin

die() {
  echo "error: $*" >&2
  exit 1
}

# need COMMAND:PACKAGE...  Installs the Debian packages of missing commands as root, and names them otherwise.
need() {
  local pair missing=()
  for pair; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  [ ${#missing[@]} -eq 0 ] || install_packages "${missing[@]}"
}

install_packages() {
  if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    die "this needs system packages. On Debian or Ubuntu: sudo apt-get install $*"
  fi
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2
}

need_rust() {
  command -v cargo >/dev/null || die "this needs Rust: https://rustup.rs"
  need cc:build-essential
}

need_sshd() {
  need sshd:openssh-server ssh:openssh-client sudo:sudo unshare:util-linux openssl:openssl setfacl:acl
  [ -x /usr/bin/python3 ] || install_packages python3
  [ "$(id -u)" = 0 ] || need newuidmap:uidmap
  # The package leaves this folder to its service, which a container never starts. Only root's sshd needs it.
  [ "$(id -u)" != 0 ] || mkdir -p /run/sshd
}

# once NAME FUNCTION ARG...  Has the function fill $dir, which is .cache/NAME, unless it did so with these arguments.
once() {
  local dir=$cache/$1
  shift
  [ "$(cat "$dir/.made" 2>/dev/null)" != "$dir $*" ] || return 0
  echo "Installing into $dir: ${*:2}" >&2
  rm -rf "$dir"
  "$@" >&2
  echo "$dir $*" >"$dir/.made"
}

make_venv() {
  "$1" -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
  "$1" -m venv "$dir"
  "$dir/bin/pip" install --quiet --no-cache-dir "${@:2}"
}

make_conda() {
  command -v micromamba >/dev/null || die "this needs micromamba: https://mamba.readthedocs.io"
  micromamba create --quiet --yes --root-prefix "$cache/mamba" --prefix "$dir" --override-channels -c conda-forge "$@"
}

# venv NAME PYTHON PACKAGE...
venv() {
  once "$1" make_venv "${@:2}"
}

# conda NAME PACKAGE...
conda() {
  once "$1" make_conda "${@:2}"
}

# The system's own is built with optimisations, as one from pyenv is not: Ansible starts a fifth sooner.
quickest_python() {
  /usr/bin/python3 -c 'import ensurepip, sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null &&
    echo /usr/bin/python3 || echo python3
}

need_new_python() {
  conda python python=3.13 pip
}

# ansible oldest|pinned|default|newest  Installs that ansible-core and sets $ansible to its bin folder.
# `pinned` is the one that the recordings are of, and `default` the one that the templates install.
ansible() {
  local python version
  python=$(quickest_python)
  case $1 in
    oldest) version=2.16.20 ;;
    pinned) version=2.19.15 ;;
    default) version=2.21.6 ;;
    newest) version=2.22.0 ;;
    *) die "there is no Ansible called $1. Choose oldest, pinned, default or newest." ;;
  esac
  $python -c 'import sys; sys.exit(sys.version_info < (3, 11))' || die "this needs Python 3.11 or later."
  if [ "$1" = newest ] || [ "$1" = default ]; then
    need_new_python
    python=$cache/python/bin/python
  fi
  venv "ansible-$1" "$python" "ansible-core==$version" mitogen==0.3.54
  export ansible=$cache/ansible-$1/bin
}

# Ansible's `apt` module needs it on a host.
need_python_apt() {
  /usr/bin/python3 -c 'import apt' 2>/dev/null || install_packages python3-apt
}

need_test_tools() {
  need_sshd
  need git:git age:age sshpass:sshpass
  need_python_apt
  # The oldest that playgate promises to run on a host, and to rehearse with.
  conda python2 python=2.7
  conda python3.8 python=3.8
}

make_image() {
  make_venv "$@"
  "$root/scripts/image-files" "$dir" "$dir.tar"
}

# The execution image of the tests.
need_image() {
  need podman:podman runc:runc
  once image make_image "$(quickest_python)" ansible-core==2.19.15 ansible-lint==26.11.0
}

make_booted() {
  apt-get update -qq
  "$root/scripts/booted-image" "$dir" "$@"
}

# The image of scripts/booted-host, with the packages that its guest can install.
need_booted_host() {
  # First, since it removes a qemu-utils of another version.
  need qemu-system-x86_64:qemu-system-x86
  need qemu-img:qemu-utils mmdebstrap:mmdebstrap apt-ftparchive:apt-utils mke2fs:e2fsprogs ssh:openssh-client
  once booted make_booted nginx-light postgresql python3-psycopg2 postfix redis-server haproxy nfs-kernel-server
}

# For roles that install packages on a throwaway host, which is a copy of this machine with its list of packages.
need_public_roles() {
  need_python_apt
  apt-get update -qq
  venv roles "$(quickest_python)" ansible-core==2.19.15 ansible==12.2.0 debops==3.3.2 netaddr==1.3.0 dnspython==2.7.0 \
    mitogen==0.3.54
  ANSIBLE_COLLECTIONS_PATH=$(echo "$cache"/roles/lib/*/site-packages/debops/_data/ansible/collections)
  export ANSIBLE_COLLECTIONS_PATH
}

need_linters() {
  need shellcheck:shellcheck
  venv lint python3 ruff==0.17.8 mypy==2.5.0 types-PyYAML==6.0.12.20261223
}

need_maturin() {
  venv maturin python3 maturin==1.17.1 wheel==0.45.1
}

fetch_npm() {
  PATH=$cache/forges/bin:$PATH npm install --prefix "$dir" --ignore-scripts --no-audit --no-fund --silent "$@"
}

fetch_wheels() {
  "$cache/python/bin/python" -m pip download --quiet --dest "$dir" "$@"
}

# The SSH libraries for the pinned Ansible, and the collections that use them.
fetch_clients() {
  "$cache/ansible-pinned/bin/pip" install --quiet --no-compile --target "$dir" "$@"
  python3 - "$cache"/wheels/ansible-[0-9]*.whl "$dir" <<'PYTHON'
import sys, zipfile
with zipfile.ZipFile(sys.argv[1]) as wheel:
    wheel.extractall(sys.argv[2], [name for name in wheel.namelist() if name.startswith(
        tuple(f"ansible_collections/ansible/{one}/" for one in ("netcommon", "posix", "utils")))])
PYTHON
}

need_conformance_tools() {
  need_sshd
  ansible pinned
  need git:git curl:curl ip:iproute2 unshare:util-linux rsync:rsync chromium:chromium ssh:openssh-client
  conda forges gitea=1.25.5 act=0.2.87 actionlint=1.7.12 go-sops=3.13.1 opentofu=1.11.5 'nodejs>=22'
  venv checks python3 pytest==9.2.0 pytest-xdist==3.9.0 check-jsonschema==0.40.0 zizmor==1.33.1 \
    cmarkgfm==2025.10.22 jsonschema==4.26.0 PyYAML==6.0.5 playwright==1.66.1 pipx==1.21.8 uv==0.13.15
  need_maturin
  once npm fetch_npm gitlab-ci-local@4.75.1 @octokit/openapi@24.0.0 @octokit/webhooks-examples@7.6.1
  # What the templates install when a job has no Ansible, and the wheel that holds community.sops.
  need_new_python
  once wheels fetch_wheels ansible-core==2.21.6 ansible==14.5.0 mitogen==0.3.54 pip
  once clients fetch_clients ansible-pylibssh==1.4.0 ncclient==0.7.1 paramiko==5.1.0
}
