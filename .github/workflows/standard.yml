name: Standard profile
on: workflow_dispatch
jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
          cache: pip
      - run: pip install torch --index-url https://download.pytorch.org/whl/cpu
      - run: pip install .
      - run: python run_all.py --datasets all --profile standard
        timeout-minutes: 345
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: standard-run
          path: |
            runs
            !runs/store
