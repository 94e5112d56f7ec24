# Runs the tutorial and the paper's experiment 3 on the recordings, which it downloads.
name: Wakeman-Henson

on:
  workflow_dispatch:
    inputs:
      subject:
        description: The subject of experiment 3, from 1 to 16 (5.3 GB)
        type: number
        default: 1

permissions:
  contents: read

jobs:
  recordings:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: pip install ".[doc,explainers]"
      - name: Run the tutorial, which downloads two runs of subject 1
        run: python tutorials/wakeman_henson.py
      - name: Build the manual, which now finds those runs
        run: sphinx-build -W doc results/manual
      - name: Run experiment 3
        run: python benchmarks/experiment3.py results/experiment-3 --subjects "$SUBJECT"
        env:
          SUBJECT: ${{ inputs.subject }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: wakeman-henson
          path: results
