# shellcheck shell=bash
# shellcheck disable=SC2154 # $cache is set by tests/tools.sh, which sources this.

# moto, which imitates SQS, S3 and IAM; MinIO, a real S3 server; and a curl that can sign for it.
need_aws() {
    local moto='moto[server]==5.2.7'
    conda moto python=3.12 pip
    if [[ ! -f $cache/moto/.pip || $(<"$cache/moto/.pip") != "$moto" ]]; then
        "$cache/moto/bin/python" -m pip install --quiet --root-user-action=ignore "$moto" >&2
        echo "$moto" >"$cache/moto/.pip"
    fi
    conda minio minio-server=2025.01.20.14.49.07 curl
    export BULKHEAD_TEST_MOTO=$cache/moto/bin/moto_server BULKHEAD_TEST_MINIO=$cache/minio/bin/minio
    export BULKHEAD_TEST_CURL=$cache/minio/bin/curl
}

# use_moto DIR: for a script. Starts moto with its log in DIR, and points every AWS client at it and at
# nothing else. The caller kills $moto_pid.
use_moto() {
    need_aws
    "$BULKHEAD_TEST_MOTO" --host 127.0.0.1 --port 0 >"$1/moto.log" 2>&1 &
    moto_pid=$!
    unset "${!AWS_@}" "${!TF_@}" BULKHEAD_POLICY
    until AWS_ENDPOINT_URL=$(grep -som1 'http://127.0.0.1:[0-9]*' "$1/moto.log"); do
        kill -0 "$moto_pid" || { cat "$1/moto.log" >&2 && return 1; }
        sleep 0.1
    done
    export AWS_ENDPOINT_URL AWS_ACCESS_KEY_ID=fake-key-id AWS_SECRET_ACCESS_KEY=fake-secret AWS_EC2_METADATA_DISABLED=true
    export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
}
