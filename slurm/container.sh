# shellcheck shell=bash disable=SC2154  # run.sh sets $project
# The one way into the container. run.sh sources this, and calls prepare_launch.

INSTALL=/opt/vlbias # where containers/vlbias.def puts its editable install
FORWARDED='^(VLBIAS_|HF_|HUGGING_?FACE_|TRANSFORMERS_|WANDB_|OPENAI_|CUDA_(VISIBLE|DEVICE)_|(PY)?TORCH_|VLLM_|NCCL_|TRITON_|CUBLAS_|OMP_|SLURM_(JOB|ARRAY|RESTART|CPUS))'
FORWARDED+='|_API_KEY$|^(TMPDIR|NETRC|XDG_(CACHE|CONFIG|DATA)_HOME|(HTTPS?|NO)_PROXY|(https?|no)_proxy)$'
# Binding one of these would hide the image's own files.
IMAGE_FOLDERS='^/(opt|var|usr(/local)?)?$|^/(usr/(local/)?)?(s?bin|lib(64)?|etc|dev|proc|sys|opt/vlbias)(/|$)'
# --mount came with SingularityCE 3.9, and --no-eval with 3.10 and Apptainer 1.1. Singularity 2 prints a bare number.
CANNOT_RUN='^apptainer version 1\.0\.|^([sS]ingularity[A-Za-z-]* version )?(2\.|3\.[0-9][.-])'
# The definition's build arguments came with Apptainer 1.2 and SingularityCE 4.
CANNOT_BUILD='^apptainer version 1\.[01]\.|^([sS]ingularity[A-Za-z-]* version )?[23]\.'

declare -A bound=()
options=()

# Sets $image and $runtime, or stops with the remedy.
find_container() {
    image=${VLBIAS_CONTAINER:-$project/containers/vlbias.sif}
    if [[ $image == none ]]; then
        command -v vlbias >/dev/null || refuse "VLBIAS_CONTAINER is none, but no vlbias is on the PATH. Activate its environment."
        return
    fi
    runtime=$(command -v apptainer || command -v singularity) || true
    local version
    version=$("${runtime:-false}" --version 2>/dev/null) || true
    if [[ ! -e $image ]]; then
        local checkout=CHECKOUT target=/PATH/TO/vlbias.sif build='apptainer build' otherwise=''
        if [[ -d $project/containers ]]; then printf -v checkout %q "$project"; fi
        if [[ -d $project/containers || -n $VLBIAS_CONTAINER ]]; then printf -v target %q "$(realpath -ms -- "$image")"; fi
        if [[ $version =~ $CANNOT_BUILD ]]; then
            say "$version cannot build the image, which needs Apptainer 1.2 or SingularityCE 4. Build it elsewhere, and copy it here."
        fi
        # Apptainer adds --fakeroot by itself.
        if [[ $runtime == */singularity && $version != apptainer* ]]; then
            build='singularity build --fakeroot'
            otherwise=$'If you may not use --fakeroot here, leave it out and put proot on the PATH.\n'
        fi
        refuse "there is no image at $image. Build it on a machine with internet:
    cd $checkout && $build $target containers/vlbias.def
${otherwise}Or set VLBIAS_CONTAINER to an image, or to none to use the active Python environment."
    fi
    [[ -n $runtime ]] || refuse "neither apptainer nor singularity is on the PATH. Load its module in slurm/site.sh, or set VLBIAS_CONTAINER=none."
    if [[ $version =~ $CANNOT_RUN ]]; then
        refuse "$version is too old to run the image, which needs Apptainer 1.1 or SingularityCE 3.10. Load a newer one in slurm/site.sh, or set VLBIAS_CONTAINER=none."
    fi
}

# For the run's record, since the image has no git.
describe_checkout() {
    unset VLBIAS_GIT_COMMIT VLBIAS_GIT_DIRTY
    if [[ -e $project/.git ]] && VLBIAS_GIT_COMMIT=$(git -C "$project" rev-parse HEAD 2>/dev/null); then
        VLBIAS_GIT_DIRTY=false
        if [[ -n $(git --no-optional-locks -C "$project" status --porcelain --untracked-files=no) ]]; then VLBIAS_GIT_DIRTY=true; fi
        export VLBIAS_GIT_COMMIT VLBIAS_GIT_DIRTY
    fi
}

# Hashing gigabytes is slow, so the digest is kept beside the image, with the size and time that it holds for.
image_digest() {
    local stamp kept_stamp digest
    stamp=$(stat -L -c %s-%y -- "$image" | tr -d ' ')
    if ! read -r kept_stamp digest 2>/dev/null <"$image.sha256" || [[ $kept_stamp != "$stamp" || ${#digest} != 64 ]]; then
        read -r digest _ < <(sha256sum <"$image")
        echo "$stamp $digest" 2>/dev/null >"$image.sha256" || true
    fi
    echo "sha256:$digest"
}

describe_image() {
    local labels
    labels=$("$runtime" inspect --json --labels "$image") || refuse "$image is not an image that $runtime can read. Build it again."
    export VLBIAS_CONTAINER=$image VLBIAS_CONTAINER_LABELS VLBIAS_CONTAINER_DIGEST=sandbox
    VLBIAS_CONTAINER_LABELS="{$(sed -n '/"labels": {$/,/^[[:space:]]*}/{//!p}' <<<"$labels" | tr -d '\t\n')}"
    if [[ -f $image ]]; then VLBIAS_CONTAINER_DIGEST=$(image_digest); fi
}

# mount_at SOURCE DESTINATION. The fields are CSV, since --bind cannot take a colon or a comma.
mount_at() {
    if [[ -z ${bound[$2]} ]]; then
        bound[$2]=1
        options+=(--mount "type=bind,\"source=${1//\"/\"\"}\",\"destination=${2//\"/\"\"}\"")
    fi
}

# The absolute path with its first symbolic link followed. Fails if it has none.
follow_one_link() {
    local head='' rest=${1#/}/ target
    while [[ -n $rest ]]; do
        head+=/${rest%%/*} rest=${rest#*/}
        [[ -L $head ]] || continue
        target=$(readlink -- "$head")
        [[ $target == /* ]] || target=${head%/*}/$target
        realpath -ms -- "$target/$rest"
        return
    done
    return 1
}

is_under_a_bind() {
    local path=$1
    while path=${path%/*} && [[ -n $path ]]; do
        [[ -n ${bound[$path]} ]] && return
    done
    return 1
}

# Show a folder under every name that it has on the way to its real place. A link that is in sight needs no bind.
bind_folder() {
    local name=$1 real hops
    real=$(realpath -- "$name")
    [[ $real =~ $IMAGE_FOLDERS && $real != /dev/shm* ]] && return
    mount_at "$real" "$real"
    for ((hops = 0; hops < 40; hops++)); do
        [[ $name == "$real" ]] && break
        [[ $name =~ $IMAGE_FOLDERS ]] || is_under_a_bind "$name" || mount_at "$real" "$name"
        name=$(follow_one_link "$name") || break
    done
}

# Bind what a value may name: the folder itself, a file's folder, or the nearest folder above what is yet to be made.
# Any other text comes to the current folder, which is bound anyway.
bind_value() {
    local path=${1/#\~\//$HOME/} folder link
    [[ $path == /* ]] || path=$PWD/$path
    path=$(realpath -qms -- "$path") || return 0
    folder=$path
    until [[ -d $folder ]]; do folder=${folder%/*} folder=${folder:-/}; done
    [[ -n ${bound[$folder]} ]] || bind_folder "$folder"

    if [[ -f $path && -L $path ]]; then
        bind_value "$(follow_one_link "$path")"
    elif [[ $folder == "$path" && -z $2 && ! $path =~ $IMAGE_FOLDERS && $path != "$PWD" && $path != "$HOME" && $path != "${TMPDIR:-/tmp}" ]]; then
        # Links near the top lead elsewhere: data/close_ended to a scratch disk, a Hub snapshot's files to its blobs.
        while IFS= read -rd '' link; do
            if [[ -e $link ]]; then bind_value "$link" shallow; fi
        done < <(find "$path/" -maxdepth 2 -type l -print0 2>/dev/null | head -zn 100)
    fi
}

# The variables that an override or a YAML file reads with ${oc.env:NAME}, or names in model.api_key_env.
variables_in_configs() {
    local folders=("$project/conf") previous='' argument
    for argument in "$@"; do
        if [[ $previous == --config-dir || $previous == -cd ]]; then folders+=("$argument"); fi
        if [[ $argument == --config-dir=* ]]; then folders+=("${argument#*=}"); fi
        previous=$argument
    done
    { printf '%s\n' "$@"; find -L "${folders[@]}" -maxdepth 3 -name '*.yaml' -exec cat {} + 2>/dev/null; } |
        grep -oE "(oc\.env:|api_key_env[=:]) *[\"']?\w+" | grep -oE '\w+$' | grep -vxE 'HOME|PATH|PWD' || true
}

# Values go by the environment, never by --env: anyone on the node can read a command line.
forward_environment() {
    local prefix=APPTAINERENV_ name
    [[ $runtime == */apptainer ]] || prefix=SINGULARITYENV_
    export "${prefix}PYTHONNOUSERSITE=1" # or packages in the user's home would shadow the image's
    export "${prefix}TORCH_DISABLE_NATIVE_JIT=1" # as the definition does, for an image that was built before it did
    for name in $(compgen -e | grep -E "$FORWARDED") $(variables_in_configs "$@"); do
        [[ -v $name ]] || continue
        export "$prefix$name=${!name}"
        if [[ ${!name} =~ ^~?/ || ($name =~ ^(VLBIAS|HF|WANDB)_ && -d ${!name}) ]]; then bind_value "${!name}"; fi
    done
}

# The project's code lies over the image's copy, so that an edit needs no new image.
bind_project() {
    local part package=$project/harness
    [[ -d $package ]] || package=$project
    mount_at "$package" "$INSTALL/harness"
    for part in models conf reports slurm; do mount_at "$project/$part" "$INSTALL/$part"; done
}

# Sets $launch: the command that stands for `vlbias`, with all that these arguments need.
# shellcheck disable=SC2034  # run.sh reads $launch
prepare_launch() {
    local value
    find_container
    export VLBIAS_SCRIPT=$project/slurm/run.sh
    if [[ $image == none ]]; then
        launch=(vlbias)
        return
    fi
    describe_checkout
    describe_image
    cd -P . || exit # so that .. means to us what it will mean to Python
    options=(--cleanenv --no-eval --pwd "$PWD")
    bind_project
    bind_folder "$PWD"
    bind_value "$HOME/.netrc" # with the next, what `wandb login` writes
    bind_value "$HOME/.config/wandb"
    export HF_HOME=${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}
    forward_environment "$@"
    for value in "$@"; do
        bind_value "$value"
        if [[ $value == *=* ]]; then bind_value "${value#*=}"; fi
    done
    # Only Python can tell what the YAML files name, and only the host can tell which of it exists.
    while IFS= read -rd '' value; do
        bind_value "$value"
    done < <("$runtime" exec "${options[@]}" "$image" python -P -m harness.cluster.paths "$@" </dev/null)
    launch=("$runtime" exec --nv "${options[@]}" "$image" vlbias)
}
