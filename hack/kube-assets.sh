#!/usr/bin/env bash
# Prints a directory that holds etcd, kube-apiserver and kubectl, and fetches
# them into the user's cache first if need be.
set -euo pipefail

kubernetes=1.34
cache=${XDG_CACHE_HOME:-$HOME/.cache}/toolbelt

if [[ -n ${KUBEBUILDER_ASSETS:-} ]]; then
  dir=$KUBEBUILDER_ASSETS
elif command -v micromamba >/dev/null; then
  prefix=$cache/kubernetes-$kubernetes
  # The marker tells a finished install from an interrupted one.
  if [[ ! -e $prefix/.complete ]]; then
    echo "Installing Kubernetes $kubernetes and etcd from conda-forge into $prefix" >&2
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" etcd >&2
    touch "$prefix/.complete"
  fi
  dir=$prefix/bin
else
  dir=$(go tool -modfile="$(dirname "$0")/tools/go.mod" setup-envtest use "$kubernetes.x" --bin-dir "$cache/envtest" -p path)
fi

for program in etcd kube-apiserver kubectl; do
  if [[ ! -x $dir/$program ]]; then
    echo "$dir has no $program. Set KUBEBUILDER_ASSETS to a directory with etcd, kube-apiserver and kubectl, or unset it to have them fetched." >&2
    exit 1
  fi
done
cd "$dir" && pwd
