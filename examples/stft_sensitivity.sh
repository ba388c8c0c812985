#!/bin/sh
# Trains the compact Vision Mamba with one STFT setting changed at a time, and compares each with the default.
# Arguments, such as --data DIR, go to every run.
set -e
run() {
    name=$1 setting=$2
    shift 2
    rfibench run --model vision-mamba --set "model.spectrogram.$setting" --out "runs/stft/$name" "$@"
}
run default window=256 "$@"
run window-64 window=64 "$@"
run window-512 window=512 "$@"
run overlap-0 overlap=0 "$@"
run scale-db scale=db "$@"
rfibench compare runs/stft/*
