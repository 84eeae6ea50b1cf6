# shellcheck shell=bash
# What spark/run and kafka/run share. Each defines `job`, and then calls `launch "$@"`.
#
# `job` is given the JVM option that turns sandboxes on, or nothing for plain JNI. It runs in an empty directory, with
# $java, $jars (a directory), $classes, and $kill (true or false).
# shellcheck disable=SC2034

example=$(realpath "$(dirname "$0")")

grants() { :; } # More options, each after a comma.

show_log() { grep -H -m 5 '^cheri-jni: ' "$@" >&2 || true; }

fail() {
  tail -n 40 "$@" >&2
  show_log "$@"
  exit 1
}

usage() {
  echo "Usage: $0 [--time] [process|translated]" >&2
  echo "Runs the job, and kills a sandbox meanwhile. With --time it kills nothing, and runs on plain JNI too." >&2
  exit 2
}

# CHERI_JNI, or else this checkout's build, or else the installation on PATH.
find_installation() {
  if [[ -z ${CHERI_JNI:-} && -x $example/../../build/bin/cheri-jni ]]; then
    CHERI_JNI=$example/../../build
  elif [[ -z ${CHERI_JNI:-} ]]; then
    command -v cheri-jni > /dev/null || { echo "Run make first, or put an installation's bin/ on PATH." >&2 && exit 2; }
    CHERI_JNI=$(dirname "$(realpath "$(command -v cheri-jni)")")/..
  fi
  CHERI_JNI=$(realpath "$CHERI_JNI")
}

fetch_and_compile() {
  jars=$scratch/jars classes=$scratch/classes
  mkdir "$jars"
  mvn -B -q -f "$example/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath \
    "-Dmdep.outputFile=$scratch/class-path" -Djansi.noreset=true >&2
  tr : '\0' < "$scratch/class-path" | xargs -0 ln -sf -t "$jars"
  "${java}c" -J-XX:TieredStopAtLevel=1 -nowarn -proc:none -cp "$jars/*:$CHERI_JNI/share/java/cheri-jni.jar" \
    -d "$classes" "$example"/*.java
}

# Sets $milliseconds.
run_job() {
  cd "$(mktemp -d -p "$scratch")" || exit
  local start=${EPOCHREALTIME//[.,]/}
  job "$@"
  milliseconds=$(((${EPOCHREALTIME//[.,]/} - start) / 1000))
}

launch() {
  kill=true
  [[ ${1:-} != --time ]] || { kill=false && shift; }
  local isolation=${1:-process}
  [[ $# -le 1 && $isolation =~ ^(process|translated)$ ]] || usage
  find_installation
  JAVA_HOME=${JAVA_HOME:-$(java -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java.home = //p')}
  export JAVA_HOME
  java=$JAVA_HOME/bin/java
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  fetch_and_compile

  run_job "-agentpath:$CHERI_JNI/lib/cheri-jni/libcheri-jni.so=libs=*,isolation=$isolation$(grants)"
  if ! $kill; then
    local sandboxed=$milliseconds
    run_job
    awk -v name="$isolation" -v a="$sandboxed" -v b="$milliseconds" \
      'BEGIN { printf "%s %.1f s, plain JNI %.1f s: %.2fx\n", name, a / 1000, b / 1000, a / b }'
  fi
}
