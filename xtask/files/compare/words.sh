# shellcheck shell=bash
# What the lines of lines.txt may use besides Slurm's commands.

# Hides folders and instants.
normalise() {
    sed -E -e "s|$PWD|WORK|g" -e 's/[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}/DATE/g' -e 's/ +$//'
}

# Waits for at most 30 seconds until a command succeeds.
await() {
    local deadline=$((SECONDS + 30))
    until eval "$1" > /dev/null; do
        ((SECONDS < deadline)) || exit 124
        sleep 0.1
    done
}

# Waits until accounting shows the job of this name in this state.
reaches() { await "sacct -nXP --name=$1 -o State | grep '^$2'"; }

# Waits until the job of this name is pending for this reason.
waits_for() { await "squeue -h -n $1 -o %r | grep -x '$2'"; }

# The jobs that the controller has seen end, and that accounting has not heard of yet.
unaccounted() { comm -23 <(squeue -h -t CD,F -o %A | sort) <(sacct -nXP -o JobIDRaw | sort); }

# Waits until nothing is queued, and accounting knows it.
# shellcheck disable=SC2016
drained() { await '[ -z "$(squeue -h; unaccounted; sacct -nXP -o State | sed -nE "/RUNNING|PENDING/p")" ]'; }

# The id of the queued job of this name.
id_of() { squeue -h -n "$1" -o %F | head -n 1; }

# Picks named fields from what `scontrol show` printed.
fields() { tr ' ' '\n' | grep -E "^($1)="; }
