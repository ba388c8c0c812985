#!/bin/sh
# Trains the compact Vision Mamba with one STFT setting changed at a time, and compares each with the board's entry.
set -e
for setting in window=64 window=512 overlap=0 scale=db; do
    rfibench run --model vision-mamba --set "model.spectrogram.$setting" --out "runs/stft/$setting"
done
rfibench compare board:vision-mamba-compact runs/stft/*
